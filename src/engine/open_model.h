#pragma once

#include <string>

#include "formats/open.h"
#include "hub/hub.h"

namespace caravan {

/// Finds what a user named: a file, a folder, or failing those a model on Hugging Face, which is
/// downloaded if need be.
ModelLocation locate_model(const std::string& name, const PullOptions& pull);

struct ModelRequest {
  std::string name;
  std::string tokenizer;  ///< Where to find one in place of the model's own; may be empty.
  std::string quantize = "none";
  bool random_weights = false;
};

/// Any may be empty.
struct OpeningListener {
  PullProgress on_download;
  std::function<void(size_t matrices)>
      on_already_quantized;  ///< Which `quantize` leaves as they are.
};

/// Reads no weights.
Checkpoint open_model(const ModelRequest& request, const OpeningListener& listener = {});

/// For planning: downloads no more than headers, and gives a bare config.json the tensors that it
/// implies. What comes from the hub has no tokenizer.
Checkpoint open_model_headers(const ModelRequest& request);

/// Fails if the model has no tokenizer, or one with ids beyond its embedding.
Tokenizer tokenizer_of(const Checkpoint& checkpoint);

}  // namespace caravan

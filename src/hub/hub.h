#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/byte_source.h"
#include "base/units.h"

namespace caravan {

/// A model on Hugging Face.
struct HubName {
  std::string repository;  ///< "owner/repo".
  std::string tag;         ///< Picks a GGUF by its type ("Q4_K_M", in any case) or path; or empty.
  std::string revision = "main";

  friend bool operator==(const HubName&, const HubName&) = default;
};

/// Reads `owner/repo[@REVISION][:TAG]`, bare or after `hf.co/` or `hf://`, or the address of a
/// page or file on huggingface.co. Looks at no disk: check first whether `text` is a local path.
std::optional<HubName> parse_hub_name(std::string_view text);

/// Called often while a file is fetched or checked, last with `done == total`. `done` starts above
/// zero on a resumed file, and falls back if the file has to start again.
using PullProgress = std::function<void(std::string_view file, Bytes done, Bytes total)>;

struct PullOptions {
  enum class Wanted {
    everything,
    description,  ///< Only the configuration and tokenizer. In a GGUF they come with the weights.
  };

  Wanted wanted = Wanted::everything;
  /// Asks the hub for a newer revision, and replaces cached files that are damaged. Otherwise a
  /// complete copy in the cache is used at once, without the network.
  bool refresh = false;
  PullProgress progress;  ///< May be empty.
};

/// Downloads what the cache lacks, and returns the model's folder, or its file if it is a GGUF (the
/// first of several parts) or a distributed-llama model. The path is a link: do not resolve it, as
/// the model's other files lie beside the link. The environment says where the hub and cache are.
///
/// Blocks, but every wait has a deadline and ends on an interrupt. After any failure the next call
/// resumes. Other processes, huggingface_hub among them, may use the cache meanwhile.
std::string pull_model(const HubName& name, const PullOptions& options);

/// A file in a folder, or with an empty `file` the folder itself.
struct RemoteModel {
  std::shared_ptr<const Folder> folder;
  std::string file;
};

/// The files that `pull_model` would download, of which only the parts that are read are fetched,
/// unchecked and into memory. Nothing if the hub does not offer the model now.
std::optional<RemoteModel> open_remote_model(const HubName& name);

}  // namespace caravan

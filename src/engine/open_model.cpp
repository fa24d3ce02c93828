#include "engine/open_model.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/utf8.h"
#include "formats/recipe.h"
#include "model/random_weights.h"
#include "node/model_files.h"
#include "os/files.h"

namespace caravan {

ModelLocation locate_model(const std::string& name, const PullOptions& pull) {
  std::filesystem::path path = name;
  std::error_code error;
  if (!std::filesystem::exists(path, error)) {
    const std::optional<HubName> hub_name = parse_hub_name(name);
    if (!hub_name) {
      fail(
          "cannot find {}: {}. Give a model's file, its folder, or its name on Hugging Face as "
          "owner/repo.",
          printable(name, 1024), error ? error.message() : "there is no such file or folder");
    }
    path = pull_model(*hub_name, pull);
  }
  if (std::filesystem::is_directory(path, error)) return {open_folder(path)};
  return {open_folder(path.has_parent_path() ? path.parent_path() : "."), path.filename()};
}

Checkpoint open_model(const ModelRequest& request, const OpeningListener& listener) {
  const PullProgress& progress = listener.on_download;
  const PullOptions description{.wanted = PullOptions::Wanted::description, .progress = progress};
  const ModelLocation location = locate_model(
      request.name, request.random_weights ? description : PullOptions{.progress = progress});
  const auto note_quantized = [&](const Checkpoint& stored) {
    const size_t quantized = std::ranges::count_if(
        stored.tensors, [](const auto& entry) { return info(entry.second.type).quantized(); });
    if (quantized > 0 && request.quantize != "none" && listener.on_already_quantized) {
      listener.on_already_quantized(quantized);
    }
  };
  Checkpoint checkpoint =
      open_stamped(location, request.quantize, request.random_weights, note_quantized);
  if (!request.tokenizer.empty()) {
    checkpoint.read_tokenizer = [elsewhere = locate_model(request.tokenizer, description)] {
      return open_tokenizer(elsewhere);
    };
  }
  return checkpoint;
}

Checkpoint open_model_headers(const ModelRequest& request) {
  std::error_code error;
  const bool is_path = std::filesystem::exists(request.name, error);
  const std::optional<HubName> name = is_path ? std::nullopt : parse_hub_name(request.name);
  Checkpoint checkpoint;
  if (const std::optional<RemoteModel> remote = name ? open_remote_model(*name) : std::nullopt) {
    checkpoint = open_checkpoint({remote->folder, remote->file});
    checkpoint.read_tokenizer = nullptr;
  } else {
    // The cache may have it; otherwise this says what is wrong with the hub or the name.
    const auto no_download = [&](std::string_view, Bytes, Bytes) {
      fail("the hub answers only now and then. Try again, or `caravan pull {}`.", request.name);
    };
    checkpoint = open_checkpoint(locate_model(request.name, {.progress = no_download}));
  }
  if (checkpoint.tensors.empty() && !checkpoint.spec.family.empty()) {
    checkpoint = with_random_weights(std::move(checkpoint));
  }
  return quantize_checkpoint(std::move(checkpoint), request.quantize);
}

Tokenizer tokenizer_of(const Checkpoint& checkpoint) {
  if (!checkpoint.read_tokenizer) {
    fail("{} has no tokenizer. Put one beside it, or name one with --tokenizer.",
         checkpoint.source);
  }
  Tokenizer tokenizer = checkpoint.read_tokenizer();
  // Gemma 3's tokenizer ends in a token for images, which its text-only models have no row for.
  const uint32_t spare_ids =
      tokenizer.spelling(tokenizer.size() - 1) == "<image_soft_token>" ? 1 : 0;
  if (tokenizer.size() > checkpoint.spec.vocabulary_size + spare_ids) {
    fail(
        "the tokenizer does not belong to {}: it has ids up to {}, but the model's embedding has "
        "{} rows. Use the tokenizer that came with the model.",
        checkpoint.source, tokenizer.size() - 1, checkpoint.spec.vocabulary_size);
  }
  return tokenizer;
}

}  // namespace caravan

#include "formats/open.h"

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"
#include "formats/dllama/model_file.h"
#include "formats/dllama/tokenizer_file.h"
#include "formats/file_kind.h"
#include "formats/gguf/read_gguf.h"
#include "formats/hf/read_hf.h"
#include "formats/hf/shards.h"
#include "formats/mlc/folder.h"
#include "formats/part_name.h"
#include "formats/tokenizers/read_tokenizer.h"

namespace caravan {
namespace {

constexpr std::string_view known_formats =
    "a model (GGUF, safetensors, distributed-llama, MLC), a config.json or a tokenizer";

/// One way to store a model.
struct ModelFormat {
  /// Whether a folder as a whole is such a model, by its files' names. Null if none is.
  bool (*is_folder)(const Folder& folder);
  bool (*is_file)(const ByteSource& file);  ///< Null if no single file is.
  Checkpoint (*open)(const ModelLocation& at);
  Tokenizer (*open_tokenizer)(const ModelLocation& at);
};

std::string path_of(const ModelLocation& at) {
  return at.file.empty() ? at.folder->name() : at.folder->open(at.file)->name();
}

Tokenizer folder_tokenizer(const ModelLocation& at) {
  if (!has_tokenizer(*at.folder)) {
    fail("{} has no tokenizer. Copy the model's tokenizer.json or tokenizer.model there.",
         at.folder->name());
  }
  return read_tokenizer(*at.folder);
}

Checkpoint with_folder_tokenizer(Checkpoint model, const ModelLocation& at) {
  if (has_tokenizer(*at.folder)) model.read_tokenizer = [at] { return folder_tokenizer(at); };
  return model;
}

Checkpoint open_safetensors(const ModelLocation& at) {
  return with_folder_tokenizer(read_hf_model(*at.folder, at.file), at);
}

Checkpoint open_dllama(const ModelLocation& at) {
  return dllama::open_model_file(at.folder, at.file);
}

Tokenizer dllama_tokenizer(const ModelLocation& at) {
  const Checkpoint model = open_dllama(at);
  if (!model.read_tokenizer) fail("{} has no tokenizer. Copy its .t file beside it.", model.source);
  return model.read_tokenizer();
}

Tokenizer mlc_tokenizer(const ModelLocation& at) {
  return mlc::with_chat_settings(folder_tokenizer(at), *at.folder);
}

Checkpoint open_mlc(const ModelLocation& at) {
  Checkpoint model = mlc::read_model(*at.folder);
  if (has_tokenizer(*at.folder)) model.read_tokenizer = [at] { return mlc_tokenizer(at); };
  return model;
}

constexpr ModelFormat mlc_format{
    .is_folder = mlc::is_model_folder, .open = open_mlc, .open_tokenizer = mlc_tokenizer};

constexpr ModelFormat weight_formats[] = {
    {has_shards, is_safetensors, open_safetensors, folder_tokenizer},
    {nullptr, [](const ByteSource& file) { return file_start(file).starts_with("GGUF"); },
     [](const ModelLocation& at) { return read_gguf(*at.folder, at.file); },
     [](const ModelLocation& at) { return read_gguf_tokenizer(*at.folder, at.file); }},
    {nullptr, dllama::is_model_file, open_dllama, dllama_tokenizer},
    mlc_format,
};

/// A file that is no model may be a tokenizer, and otherwise is refused for what it is.
Tokenizer file_tokenizer(const ModelLocation& at) {
  const auto file = at.folder->open(at.file);
  if (dllama::is_tokenizer_file(*file)) return dllama::read_tokenizer_file(*file);
  if (std::optional<Tokenizer> tokenizer = read_tokenizer_file(*at.folder, at.file)) {
    return *tokenizer;
  }
  if (starts_json_object(file_start(*file))) {
    fail(
        "{} is JSON, but neither a config.json with a \"model_type\" nor a tokenizer. Give the "
        "path of the model's folder.",
        file->name());
  }
  refuse_file(*file, known_formats);
}

Checkpoint open_tokenizer_file(const ModelLocation& at) {
  return {.source = path_of(at),
          .format = "tokenizer",
          .read_tokenizer = [tokenizer = file_tokenizer(at)] { return tokenizer; }};
}

// A tokenizer beside a config of another name need not be that model's.
Checkpoint open_config_file(const ModelLocation& at) {
  const Checkpoint shape = read_bare_config(*at.folder->open(at.file));
  return at.file == "config.json" ? with_folder_tokenizer(shape, at) : shape;
}

bool is_pytorch_name(const std::string& file) {
  return (file.starts_with("pytorch_model") && file.ends_with(".bin")) || file.ends_with(".pth") ||
         file.ends_with(".pt");
}

Checkpoint open_weightless_folder(const ModelLocation& at) {
  const std::vector<std::string> files = at.folder->list();
  if (const auto found = std::ranges::find_if(files, is_pytorch_name); found != files.end()) {
    fail("{} has its weights only in {}, a PyTorch pickle. {}", at.folder->name(),
         printable(*found), pickle_cure);
  }
  if (at.folder->find("config.json")) return open_config_file({at.folder, "config.json"});
  if (!has_tokenizer(*at.folder)) {
    fail("{} does not hold {}. Give the folder that the model's files are in.", at.folder->name(),
         known_formats);
  }
  return with_folder_tokenizer({path_of(at), "tokenizer"}, at);
}

constexpr ModelFormat config_file_format{.open = open_config_file,
                                         .open_tokenizer = folder_tokenizer};
constexpr ModelFormat tokenizer_file_format{.open = open_tokenizer_file,
                                            .open_tokenizer = file_tokenizer};
constexpr ModelFormat weightless_folder_format{.open = open_weightless_folder,
                                               .open_tokenizer = folder_tokenizer};

const ModelFormat* weight_format_of(const ByteSource& file) {
  for (const ModelFormat& format : weight_formats) {
    if (format.is_file != nullptr && format.is_file(file)) return &format;
  }
  return nullptr;
}

/// Hidden files and downloads under way are none. A file that is damaged or cannot be read is
/// reported only if it has a model's name.
bool is_model_file_in(const Folder& folder, const std::string& name) {
  if (name.starts_with('.') || name.ends_with(".part") || name.ends_with(".incomplete")) {
    return false;
  }
  if (name.ends_with(".gguf")) return true;
  try {
    return weight_format_of(*folder.open(name)) != nullptr;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::bad_input || name.ends_with(".m")) throw;
    return false;
  }
}

/// GGUF's names for what only goes with a model: a projector for images, and heads for guessing.
bool is_sidecar_name(const std::string& name) {
  return name.starts_with("mmproj") || name.starts_with("mtp-");
}

std::vector<std::string> model_files_in(const Folder& folder) {
  std::vector<std::string> files = folder.list();
  std::erase_if(files, [&](const std::string& name) { return !is_model_file_in(folder, name); });
  if (!std::ranges::all_of(files, is_sidecar_name)) std::erase_if(files, is_sidecar_name);
  return files;
}

struct RecognisedModel {
  const ModelFormat& format;
  ModelLocation at;
};

RecognisedModel recognise_model(const ModelLocation& location) {
  ModelLocation at{screen_downloads(location.folder), location.file};
  if (at.file.empty()) {
    for (const ModelFormat& format : weight_formats) {
      if (format.is_folder != nullptr && format.is_folder(*at.folder)) return {format, at};
    }
    const std::vector<std::string> files = model_files_in(*location.folder);
    if (files.empty()) return {weightless_folder_format, at};
    at.file = only_model(files, at.folder->name());
  }
  const auto file = at.folder->open(at.file);
  if (const ModelFormat* format = weight_format_of(*file)) return {*format, at};
  if (mlc::is_folder_file(at.file)) return {mlc_format, at};
  if (at.file == shard_index_file) return recognise_model({location.folder, {}});
  return {is_hf_config(*file) ? config_file_format : tokenizer_file_format, at};
}

}  // namespace

Checkpoint open_checkpoint(const ModelLocation& location) {
  const RecognisedModel model = recognise_model(location);
  return model.format.open(model.at);
}

Tokenizer open_tokenizer(const ModelLocation& location) {
  const RecognisedModel model = recognise_model(location);
  return model.format.open_tokenizer(model.at);
}

}  // namespace caravan

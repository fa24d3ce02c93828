#include "formats/mlc/folder.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "formats/mlc/conversation.h"
#include "formats/mlc/index.h"
#include "formats/mlc/named.h"
#include "formats/mlc/nameless.h"
#include "formats/settings.h"

namespace caravan::mlc {
namespace {

constexpr std::string_view chat_config_file = "mlc-chat-config.json";

}  // namespace

bool is_folder_file(std::string_view file) {
  return file == chat_config_file || std::ranges::count(index_files, file) > 0;
}

bool is_model_folder(const Folder& folder) {
  return std::ranges::any_of(folder.list(), is_folder_file);
}

Checkpoint read_model(const Folder& folder) {
  const auto file = folder.open(chat_config_file);
  const Json content = read_json(*file, max_config_size);
  const Settings config(content, file->name());
  return config.has("model_config") ? read_named(folder, config) : read_nameless(folder, config);
}

Tokenizer with_chat_settings(const Tokenizer& tokenizer, const Folder& folder) {
  const auto file = folder.open(chat_config_file);
  const Json content = read_json(*file, max_config_size);
  return with_conversation(tokenizer, Settings(content, file->name()));
}

}  // namespace caravan::mlc

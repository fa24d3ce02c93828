#include "formats/hf/shards.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/json_members.h"
#include "base/utf8.h"
#include "formats/part_name.h"

namespace caravan {
namespace {

constexpr Bytes max_shard_index = mebibytes(32);
constexpr std::string_view whole_model_file = "model.safetensors";

// Mistral's repositories hold each model twice: consolidated.safetensors has other names and order.
bool is_shard_name(const std::string& file) {
  return file.ends_with(".safetensors") && !file.starts_with("consolidated") &&
         !file.starts_with("adapter_") && !file.starts_with('.');
}

bool lists(const Folder& folder, std::string_view file) {
  return std::ranges::binary_search(folder.list(), file);
}

/// Which shard each tensor is in; empty if there is no index.
std::map<std::string, std::string> read_shard_index(const Folder& folder) {
  const auto file = folder.find(shard_index_file);
  if (!file) return {};
  const auto refuse = [&] {
    fail("{} has no \"weight_map\" from tensors to files. Download it again.", file->name());
  };
  std::map<std::string, std::string> index;
  const auto add = [&](const std::string& tensor, const Json& shard) {
    if (!shard.is_string()) refuse();
    index[tensor] = shard.get<std::string>();
    if (index.size() > max_safetensors_tensors) {
      fail("{} lists more than the limit of {} tensors. Use a GGUF of this model.", file->name(),
           max_safetensors_tensors);
    }
  };
  for_each_json_member(file->read_text(max_shard_index), file->name(), "weight_map", add);
  if (index.empty()) refuse();
  return index;
}

RawTensors read_indexed_shards(const Folder& folder,
                               const std::map<std::string, std::string>& index) {
  RawTensors tensors;
  std::set<std::string_view> done;
  for (const auto& [name, shard] : index) {
    if (done.insert(shard).second) read_safetensors(folder.open(shard), tensors);
    if (!tensors.contains(name)) {
      fail("{} in {} lacks tensor \"{}\", which {} lists there. Download both again.",
           printable(shard), folder.name(), printable(name), shard_index_file);
    }
  }
  return tensors;
}

RawTensors read_numbered_shards(const Folder& folder, const std::string& file) {
  RawTensors tensors;
  const std::optional<PartName> part = PartName::parse(file);
  if (!part) {
    read_safetensors(folder.open(file), tensors);
    return tensors;
  }
  // gpt-oss counts from 0, up to and including the number in its names.
  const uint32_t first = lists(folder, part->with_number(0)) ? 0 : 1;
  for (uint32_t number = first; number <= part->count; ++number) {
    read_safetensors(folder.open(part->with_number(number)), tensors);
  }
  return tensors;
}

}  // namespace

bool has_shards(const Folder& folder) {
  return std::ranges::any_of(folder.list(), is_shard_name) || lists(folder, shard_index_file);
}

RawTensors read_shards(const Folder& folder, const std::string& file) {
  if (file.starts_with("consolidated")) {
    if (has_shards(folder)) return read_shards(folder, {});
    fail(
        "{} in {} is in Mistral's own layout. Download the model-*.safetensors files of the same "
        "repository, or a GGUF.",
        printable(file), folder.name());
  }
  if (file == whole_model_file || (file.empty() && lists(folder, whole_model_file))) {
    return read_numbered_shards(folder, std::string(whole_model_file));
  }
  const std::map<std::string, std::string> index = read_shard_index(folder);
  const auto is_wanted = [&](const auto& entry) { return file.empty() || entry.second == file; };
  if (std::ranges::any_of(index, is_wanted)) return read_indexed_shards(folder, index);
  if (!file.empty()) return read_numbered_shards(folder, file);
  std::vector<std::string> shards = folder.list();
  std::erase_if(shards, std::not_fn(is_shard_name));
  ensure(!shards.empty(), "the folder has shards");
  return read_numbered_shards(folder, only_model(shards, folder.name()));
}

}  // namespace caravan

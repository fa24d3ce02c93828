#include "formats/mlc/index.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/checked.h"
#include "base/error.h"
#include "base/utf8.h"
#include "formats/settings.h"

namespace caravan::mlc {
namespace {

constexpr Bytes max_index_size = mebibytes(2);

struct IndexType {
  std::string_view name;
  std::string_view dtype;
  uint32_t bytes;
};

constexpr IndexType index_types[] = {
    {"uint32", "U32", 4}, {"float32", "F32", 4}, {"float16", "F16", 2}, {"bfloat16", "BF16", 2}};

const IndexType& stored_index_type(const Settings& record) {
  const std::string format = record.text("format", "raw");
  if (format != "raw" && format != "f32-to-bf16") record.refuse("format", "raw and f32-to-bf16");
  std::string name = record.text("dtype");
  // Today's converter gives this format to every record, but it changes only float32.
  if (name == "float32" && format == "f32-to-bf16") name = "bfloat16";
  for (const IndexType& type : index_types) {
    if (type.name == name) return type;
  }
  record.refuse("dtype", "uint32, float32, float16 and bfloat16");
}

uint64_t byte_count(const Settings& record, const char* key) {
  const Json* value = record.find(key);
  if (value == nullptr || !value->is_number_unsigned()) record.reject(key, "a number of bytes");
  return value->get<uint64_t>();
}

const Json& listed(const Settings& parent, const char* key, bool (Json::*is_item)() const noexcept,
                   std::string_view expected) {
  const Json* list = parent.find(key);
  if (list == nullptr || !list->is_array() || !std::ranges::all_of(*list, is_item)) {
    parent.reject(key, expected);
  }
  return *list;
}

RawTensor read_index_record(const Settings& record, std::shared_ptr<const ByteSource> shard) {
  const IndexType& type = stored_index_type(record);
  const Json& shape = listed(record, "shape", &Json::is_number_unsigned, "a list of sizes");
  RawTensor tensor{std::string(type.dtype), shape.get<std::vector<uint64_t>>(), std::move(shard),
                   byte_count(record, "byteOffset")};
  uint64_t bytes = type.bytes;
  for (const uint64_t side : tensor.shape) bytes = checked_multiply(bytes, side, record.source());
  if (byte_count(record, "nbytes") != bytes) {
    record.reject("nbytes", fmt::format("{}, for {}", bytes, describe(tensor)));
  }
  tensor.file->require(tensor.offset, bytes);
  return tensor;
}

std::shared_ptr<const ByteSource> open_index(const Folder& folder) {
  for (const char* name : index_files) {
    if (auto file = folder.find(name)) return file;
  }
  fail("{} has neither {} nor {}. Download all of the model's files.", folder.name(),
       index_files[0], index_files[1]);
}

}  // namespace

RawTensors read_index(const Folder& folder) {
  const auto file = open_index(folder);
  const Json content = read_json(*file, max_index_size);
  const Settings index(content, file->name());
  RawTensors tensors;
  for (const Json& entry : listed(index, "records", &Json::is_object, "a list of shards")) {
    const Settings shard(entry, file->name(), "records.");
    if (shard.text("format", "raw-shard") != "raw-shard") shard.refuse("format", "only raw-shard");
    const auto data = folder.open(shard.text("dataPath"));
    data->require(0, byte_count(shard, "nbytes"));
    for (const Json& record : listed(shard, "records", &Json::is_object, "a list of tensors")) {
      const std::string name = Settings(record, file->name(), "records.records.").text("name");
      const Settings fields(record, file->name(), printable(name) + ": ");
      if (!tensors.emplace(name, read_index_record(fields, data)).second) {
        fail("{} lists tensor \"{}\" twice. Download it again.", file->name(), printable(name));
      }
    }
  }
  if (tensors.empty()) fail("{} lists no tensors. Download it again.", file->name());
  return tensors;
}

}  // namespace caravan::mlc

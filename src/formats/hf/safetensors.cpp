#include "formats/hf/safetensors.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/checked.h"
#include "base/json_members.h"
#include "base/utf8.h"
#include "formats/file_kind.h"

namespace caravan {
namespace {

constexpr Bytes max_safetensors_header = mebibytes(16);
constexpr size_t max_safetensors_dimensions = 8;
constexpr size_t header_length_bytes = 8;

struct SafetensorsType {
  std::string_view name;
  uint32_t bytes;
};

constexpr SafetensorsType safetensors_types[] = {
    {"F32", 4},     {"F16", 2},  {"BF16", 2}, {"F64", 8}, {"F8_E4M3", 1}, {"F8_E5M2", 1},
    {"F8_E8M0", 1}, {"BOOL", 1}, {"U8", 1},   {"I8", 1},  {"U16", 2},     {"I16", 2},
    {"U32", 4},     {"I32", 4},  {"U64", 8},  {"I64", 8},
};

/// The bytes that a tensor takes up in its file.
struct TensorExtent {
  uint64_t begin;
  uint64_t end;
  std::string_view name;
};

uint64_t header_length(const std::string& start) {
  uint64_t length = 0;
  for (size_t i = header_length_bytes; i-- > 0;)
    length = length << 8 | static_cast<uint8_t>(start[i]);
  return length;
}

std::string read_header_text(const ByteSource& file) {
  if (!is_safetensors(file)) refuse_file(file, "a safetensors file");
  const uint64_t length = header_length(file_start(file));
  file.require(header_length_bytes, length);
  if (length > max_safetensors_header.count) {
    fail("{} has a header of {}, but the limit is {}. Save the model in more shards.", file.name(),
         to_string(Bytes{length}), to_string(max_safetensors_header));
  }
  std::string text(length, '\0');
  file.read(header_length_bytes, std::as_writable_bytes(std::span(text)));
  return text;
}

/// One tensor's entry in a header.
class HeaderEntry {
 public:
  HeaderEntry(const ByteSource& file, std::string_view name, const Json& entry)
      : where_(fmt::format("{}: tensor \"{}\"", file.name(), printable(name))), entry_(entry) {}

  const SafetensorsType& type() const {
    const auto dtype = entry_.find("dtype");
    if (dtype == entry_.end() || !dtype->is_string()) lacks("dtype");
    const auto& name = dtype->get_ref<const std::string&>();
    for (const SafetensorsType& known : safetensors_types) {
      if (known.name == name) return known;
    }
    fail("{} has the unknown type \"{}\". Use a copy of the model in F32, F16 or BF16.", where_,
         printable(name));
  }

  std::vector<uint64_t> shape() const { return numbers("shape", 0, max_safetensors_dimensions); }

  /// Where its bytes begin and end, counted from the end of the header.
  std::vector<uint64_t> offsets(const RawTensor& tensor) const {
    uint64_t bytes = type().bytes;
    for (const uint64_t size : tensor.shape) bytes = checked_multiply(bytes, size, where_);
    std::vector<uint64_t> range = numbers("data_offsets", 2, 2);
    if (range[1] < range[0] || range[1] - range[0] != bytes) {
      fail("{} is {}, which takes {} bytes, but lies from byte {} to {}. Download the file again.",
           where_, describe(tensor), bytes, range[0], range[1]);
    }
    return range;
  }

 private:
  std::vector<uint64_t> numbers(const char* key, size_t least, size_t most) const {
    const auto list = entry_.find(key);
    if (list == entry_.end() || !list->is_array()) lacks(key);
    if (list->size() < least || list->size() > most) lacks(key);
    std::vector<uint64_t> values;
    for (const Json& value : *list) {
      if (!value.is_number_unsigned()) lacks(key);
      values.push_back(value.get<uint64_t>());
    }
    return values;
  }

  [[noreturn]] void lacks(const char* key) const {
    fail("{} has no valid \"{}\" in the header. Download the file again.", where_, key);
  }

  std::string where_;
  const Json& entry_;
};

// The specification forbids gaps between tensors, but they change no weight.
void check_extents(const ByteSource& file, uint64_t data_start, std::vector<TensorExtent> extents) {
  std::ranges::sort(extents, {}, [](const TensorExtent& e) { return std::pair(e.begin, e.end); });
  TensorExtent last{data_start, data_start, {}};
  for (const TensorExtent& extent : extents) {
    if (extent.begin < last.end) {
      fail("{}: tensors \"{}\" and \"{}\" overlap. Download the file again.", file.name(),
           printable(last.name), printable(extent.name));
    }
    last = extent;
  }
  file.require(0, last.end);
  // A resumed download that started over leaves a good header before the wrong data.
  if (file.size() > last.end) {
    fail("{} has {} bytes, but its header accounts for only {}. Download the file again.",
         file.name(), file.size(), last.end);
  }
}

}  // namespace

bool is_safetensors(const ByteSource& file) {
  const std::string start = file_start(file);
  // The length's upper half is zero, as it is in no text.
  return start.size() > header_length_bytes && start[header_length_bytes] == '{' &&
         header_length(start) <= UINT32_MAX;
}

void read_safetensors(const std::shared_ptr<const ByteSource>& file, RawTensors& tensors) {
  const std::string text = read_header_text(*file);
  const uint64_t data_start = header_length_bytes + text.size();
  std::vector<TensorExtent> extents;
  for_each_json_member(text, file->name(), "", [&](const std::string& name, const Json& value) {
    if (name == "__metadata__") return;
    if (tensors.size() == max_safetensors_tensors) {
      fail("{} brings the model past the limit of {} tensors. Use a GGUF of this model.",
           file->name(), max_safetensors_tensors);
    }
    const HeaderEntry entry(*file, name, value);
    RawTensor tensor{std::string(entry.type().name), entry.shape(), file};
    const std::vector<uint64_t> range = entry.offsets(tensor);
    const uint64_t end = checked_add(data_start, range[1], file->name());
    tensor.offset = data_start + range[0];
    const auto [place, added] = tensors.emplace(name, std::move(tensor));
    if (!added && place->second.file == file) {
      fail("{} lists tensor \"{}\" twice. Download the file again.", file->name(), printable(name));
    }
    if (!added) {
      fail("tensor \"{}\" is in both {} and {}. Keep the files of only one model in the folder.",
           printable(name), place->second.file->name(), file->name());
    }
    extents.push_back({place->second.offset, end, place->first});
  });
  check_extents(*file, data_start, std::move(extents));
}

std::string describe(const RawTensor& tensor) {
  return fmt::format("{} [{}]", tensor.dtype, fmt::join(tensor.shape, ", "));
}

}  // namespace caravan

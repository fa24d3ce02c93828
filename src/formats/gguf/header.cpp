#include "formats/gguf/header.h"

#include <fmt/format.h>

#include <bit>

#include "base/checked.h"
#include "base/utf8.h"

namespace caravan::gguf {
namespace {

uint32_t read_version(Cursor& cursor) {
  const auto start = cursor.number<std::array<char, 4>>();
  if (std::string_view(start.data(), start.size()) != magic) {
    fail("{}: this is not a GGUF file: it starts with \"{}\". Download it again.", cursor.source(),
         printable({start.data(), start.size()}));
  }
  const auto version = cursor.number<uint32_t>();
  if (version != 0 && version % (1 << 24) == 0) {
    fail(
        "{}: this GGUF file is big-endian, and Caravan reads little-endian ones. Download the "
        "usual file, or convert it with gguf-convert-endian.",
        cursor.source());
  }
  if (version != 2 && version != 3) {
    fail(
        "{}: this is GGUF version {}, and Caravan reads versions 2 and 3. Download another copy "
        "of the model, or convert it again.",
        cursor.source(), version);
  }
  return version;
}

TensorEntry read_tensor_entry(Cursor& cursor) {
  TensorEntry entry{.name = std::string(cursor.string(max_tensor_name_length))};
  const auto dimensions = cursor.number<uint32_t>();
  if (dimensions > entry.sizes.size()) {
    fail_damaged(cursor.source(), "the tensor {} has {} dimensions where at most 4 are allowed",
                 printable(entry.name), dimensions);
  }
  for (uint32_t i = 0; i < dimensions; ++i) entry.sizes.at(i) = cursor.number<uint64_t>();
  entry.type_id = cursor.number<uint32_t>();
  entry.offset = cursor.number<uint64_t>();
  return entry;
}

std::string unsupported_type_name(uint32_t id) {
  static const std::map<uint32_t, const char*> names = {
      {4, "Q4_2"},        {5, "Q4_3"},        {9, "Q8_1"},        {15, "Q8_K"},
      {24, "I8"},         {25, "I16"},        {26, "I32"},        {27, "I64"},
      {28, "F64"},        {31, "Q4_0_4_4"},   {32, "Q4_0_4_8"},   {33, "Q4_0_8_8"},
      {36, "IQ4_NL_4_4"}, {37, "IQ4_NL_4_8"}, {38, "IQ4_NL_8_8"}, {40, "NVFP4"},
      {41, "Q1_0"},       {42, "Q2_0"},       {43, "F8_E4M3"}};
  return names.contains(id) ? names.at(id) : fmt::format("number {}", id);
}

const WeightTypeInfo& type_of(const TensorEntry& entry, const std::string& source) {
  std::vector<std::string_view> supported;
  for (const WeightTypeInfo& type : weight_types()) {
    if (type.gguf_id == entry.type_id) return type;
    if (type.gguf_id) supported.push_back(type.name);
  }
  fail(
      "{}: the tensor {} has the type {}, which Caravan does not read. Choose a file in one of "
      "these types: {}.",
      source, printable(entry.name), unsupported_type_name(entry.type_id),
      fmt::join(supported, ", "));
}

Tensor shape_of(const TensorEntry& entry, const std::string& source) {
  const WeightTypeInfo& type = type_of(entry, source);
  const auto& sizes = entry.sizes;
  if (std::ranges::min(sizes) == 0 || std::ranges::max(sizes) > UINT32_MAX || sizes[3] != 1) {
    fail_damaged(source, "the tensor {} has the impossible shape {}", printable(entry.name),
                 fmt::join(sizes, " × "));
  }
  if (sizes[0] % type.block_values != 0) {
    fail_damaged(source, "the tensor {} has rows of {} values, but {} needs a multiple of {}",
                 printable(entry.name), sizes[0], type.name, type.block_values);
  }
  return {.type = type.type,
          .rows = static_cast<uint32_t>(sizes[1]),
          .columns = static_cast<uint32_t>(sizes[0]),
          .matrices = static_cast<uint32_t>(sizes[2])};
}

uint64_t alignment_of(const Metadata& keys) {
  const uint64_t alignment = keys.count("general.alignment").value_or(default_alignment);
  // The format asks for a multiple of 8, and ggml for a power of two.
  if (alignment == 0 || (alignment % 8 != 0 && !std::has_single_bit(alignment))) {
    fail_damaged(keys.source(), "general.alignment is {} instead of a multiple of 8", alignment);
  }
  return alignment;
}

}  // namespace

Header read_header(const std::shared_ptr<const ByteSource>& file) {
  Cursor cursor(*file, 0);
  const uint32_t version = read_version(cursor);
  const uint64_t tensor_count = cursor.count("tensors", max_tensor_count);
  const uint64_t key_count = cursor.count("keys", max_key_count);
  Header header{file, version, Metadata(file, cursor, key_count)};
  for (uint64_t i = 0; i < tensor_count; ++i) header.tensors.push_back(read_tensor_entry(cursor));
  header.size = cursor.position();
  return header;
}

void add_stored_tensors(const Header& header, Tensors& tensors) {
  const std::string& source = header.file->name();
  const uint64_t alignment = alignment_of(header.keys);
  const uint64_t data_start = round_up(header.size, alignment);
  std::vector<TensorEntry> entries = header.tensors;
  std::ranges::stable_sort(entries, {}, &TensorEntry::offset);
  uint64_t free_from = 0;
  for (const TensorEntry& entry : entries) {
    const Tensor tensor = stored_tensor(shape_of(entry, source), header.file,
                                        checked_add(data_start, entry.offset, source));
    if (entry.offset % alignment != 0 || entry.offset < free_from) {
      fail_damaged(source, "the tensor {} starts at {} instead of a multiple of {} from {} on",
                   printable(entry.name), entry.offset, alignment, free_from);
    }
    free_from = entry.offset + tensor.size().count;
    if (!tensors.emplace(entry.name, tensor).second) {
      fail_damaged(source, "the tensor {} occurs twice", printable(entry.name));
    }
  }
}

}  // namespace caravan::gguf

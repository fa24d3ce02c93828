#include "formats/dllama/fields.h"

#include "base/error.h"

namespace caravan::dllama {

std::optional<uint32_t> read_magic(const ByteSource& file) {
  if (file.size() < sizeof(uint32_t)) return std::nullopt;
  return read_words(file, 0, 1)[0];
}

std::vector<uint32_t> read_words(const ByteSource& file, uint64_t offset, uint32_t count) {
  file.require(offset, uint64_t{count} * sizeof(uint32_t));
  std::vector<uint32_t> words(count);
  file.read(offset, std::as_writable_bytes(std::span(words)));
  return words;
}

Fields Fields::read_pairs(const ByteSource& file, uint32_t last_key) {
  Fields fields;
  fields.end_ = read_words(file, 4, 1)[0];
  if (fields.end_ < 8 || fields.end_ % 8 != 0 || fields.end_ > max_header_bytes) {
    fail(
        "{} is damaged: its header claims {} bytes, not a multiple of 8 up to {}. Download it "
        "again.",
        file.name(), fields.end_, max_header_bytes);
  }
  const std::vector<uint32_t> words = read_words(file, 8, (fields.end_ - 8) / 4);
  for (size_t i = 0; i < words.size(); i += 2) {
    if (words[i] > last_key) {
      fail(
          "{}: its header has key {}, but only keys up to {} are known. It is damaged, or from a "
          "newer distributed-llama: use the model's original files.",
          file.name(), words[i], last_key);
    }
    fields.set(words[i], words[i + 1]);
  }
  return fields;
}

Fields Fields::read_fixed(const ByteSource& file, uint32_t offset,
                          const std::vector<uint32_t>& keys) {
  const auto count = static_cast<uint32_t>(keys.size());
  const std::vector<uint32_t> words = read_words(file, offset, count);
  Fields fields;
  for (uint32_t i = 0; i < count; ++i) fields.set(keys[i], words[i]);
  fields.end_ = offset + 4 * count;
  return fields;
}

std::optional<uint32_t> Fields::find(uint32_t key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace caravan::dllama

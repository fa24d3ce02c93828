#include <algorithm>
#include <charconv>
#include <map>

#include "base/error.h"
#include "fuzz/targets.h"
#include "text/small_vocabularies.h"

namespace caravan::fuzz {
namespace {

constexpr std::string_view part_mark = "%%%%";
constexpr uint32_t most_padding = 4 << 20;

class PaddedFile final : public ByteSource {
 public:
  PaddedFile(std::string_view name, std::string_view content, uint32_t zeros)
      : name_(name), content_(content), zeros_(zeros) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return content_.size() + zeros_; }

 private:
  void read_within(uint64_t offset, std::span<std::byte> out) const override {
    std::fill(out.begin(), out.end(), std::byte{0});
    if (offset < content_.size()) {
      content_.copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
    }
  }

  std::string name_;
  std::string content_;
  uint32_t zeros_;
};

struct PaddedFolder final : Folder {
  const std::string& name() const override { return title; }
  std::vector<std::string> list() const override {
    std::vector<std::string> names;
    for (const auto& file : files) names.push_back(file.first);
    return names;
  }
  std::shared_ptr<const ByteSource> find(std::string_view file) const override {
    const auto found = files.find(file);
    return found == files.end() ? nullptr : found->second;
  }

  std::string title = "model";
  std::map<std::string, std::shared_ptr<const ByteSource>, std::less<>> files;
};

}  // namespace

std::string_view take_until(std::string_view& text, std::string_view mark) {
  const std::string_view taken = text.substr(0, text.find(mark));
  text.remove_prefix(std::min(text.size(), taken.size() + mark.size()));
  return taken;
}

std::string_view take_part(std::string_view& input) { return take_until(input, part_mark); }

ModelLocation files_of(std::string_view input) {
  const auto folder = std::make_shared<PaddedFolder>();
  std::optional<std::string> first;
  while (!input.empty()) {
    std::string_view part = take_part(input);
    std::string_view line = take_until(part, "\n");
    const std::string name(take_until(line, " "));
    uint32_t zeros = 0;
    std::from_chars(line.data(), line.data() + line.size(), zeros);
    if (!first) first = name;
    if (name.empty()) continue;
    folder->files[name] = std::make_shared<PaddedFile>(name, part, std::min(zeros, most_padding));
  }
  return {folder, first.value_or("")};
}

Tokenizer byte_tokenizer() {
  static const Tokenizer tokenizer = [] {
    Vocabulary vocabulary = single_byte_vocabulary();
    const TokenId end = append_token(vocabulary, "</s>", TokenType::control);
    return make_tokenizer(vocabulary).with_settings({.eos = end, .end_tokens = {end}});
  }();
  return tokenizer;
}

}  // namespace caravan::fuzz

#include "formats/tokenizers/vocabulary_json.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <istream>
#include <streambuf>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "base/utf8.h"
#include "formats/tokenizers/size_limits.h"

namespace caravan {
namespace {

// A merge may be a list of two tokens with spaces in them. JSON's UTF-8 never has this byte.
constexpr char json_merge_separator = '\xFF';

class ByteSourceBuffer final : public std::streambuf {
 public:
  explicit ByteSourceBuffer(const ByteSource& file) : file_(file) {}

  /// The parser has finished a value, and holds nothing of what came before.
  void note_value() { value_start_ = offset_; }

 private:
  int_type underflow() override {
    if (offset_ - value_start_ > max_tokenizer_json_string.count) {
      fail("{} has a value longer than the limit of {}. Download it again.", file_.name(),
           to_string(max_tokenizer_json_string));
    }
    chunk_.resize(static_cast<size_t>(std::min(kibibytes(64).count, file_.size() - offset_)));
    if (chunk_.empty()) return traits_type::eof();
    file_.read(offset_, std::as_writable_bytes(std::span(chunk_)));
    offset_ += chunk_.size();
    setg(chunk_.data(), chunk_.data(), chunk_.data() + chunk_.size());
    return traits_type::to_int_type(chunk_[0]);
  }

  const ByteSource& file_;
  uint64_t offset_ = 0;
  uint64_t value_start_ = 0;
  std::string chunk_;
};

// Takes in the vocabulary and the merges, and writes everything else out again.
class VocabularyScanner final : public nlohmann::json_sax<Json> {
 public:
  enum class Place { elsewhere, vocabulary, merges, merge_pair };

  VocabularyScanner(const ByteSource& file, bool root_is_vocabulary,
                    TokenizerDefinition& definition)
      : file_(file),
        buffer_(file),
        root_is_vocabulary_(root_is_vocabulary),
        definition_(definition) {}

  /// Returns all but the vocabulary and the merges.
  std::string scan() {
    std::istream stream(&buffer_);
    Json::sax_parse(stream, this);
    return std::move(rest_);
  }

  bool null() override { return write("null"); }
  bool boolean(bool value) override { return write(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return write(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& text) override { return write(text); }
  bool binary(binary_t& /*value*/) override { return false; }

  bool number_unsigned(number_unsigned_t value) override {
    if (place_ != Place::vocabulary) return write(std::to_string(value));
    TokenTable& tokens = definition_.tokens;
    if (value < tokens.size() && tokens.type(static_cast<TokenId>(value)) != TokenType::unused) {
      fail("{} gives the id {} to two tokens. Download it again.", file_.name(), value);
    }
    tokens.set(value, key_, TokenType::normal);
    return true;
  }

  bool string(string_t& value) override {
    if (place_ == Place::merges) {
      const size_t space = value.find(' ');
      if (space != std::string::npos) value[space] = json_merge_separator;
      if (!value.starts_with("#version")) take_merge(value);
      return true;
    }
    if (place_ != Place::merge_pair) return write(to_json_text(value));
    pair_.append(value).push_back(json_merge_separator);
    return true;
  }

  bool key(string_t& name) override {
    buffer_.note_value();
    key_ = name;
    return place_ == Place::vocabulary || write(to_json_text(name) + ':');
  }

  bool start_object(size_t /*size*/) override {
    const bool vocabulary = root_is_vocabulary_ ? path_.empty() : is_model_member("vocab");
    descend("{");
    if (vocabulary) place_ = Place::vocabulary;
    return true;
  }

  bool start_array(size_t /*size*/) override {
    if (place_ == Place::merges) {
      place_ = Place::merge_pair;
      pair_.clear();
      return true;
    }
    if (is_model_member("vocab")) {
      fail("{} is a Unigram tokenizer, but Caravan reads only BPE. Use a model with that.",
           file_.name());
    }
    const bool merges = is_model_member("merges");
    descend("[");
    if (merges) {
      place_ = Place::merges;
      definition_.merges = SpelledMerges{.separator = json_merge_separator};
    }
    return true;
  }

  bool end_object() override { return ascend('}'); }

  bool end_array() override {
    if (place_ != Place::merge_pair) return ascend(']');
    if (!pair_.empty()) pair_.pop_back();
    take_merge(pair_);
    place_ = Place::merges;
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const Json::exception& error) override {
    if (position > file_.size()) {
      fail("{} is incomplete: its JSON stops short. Download it again.", file_.name());
    }
    const std::string_view message = error.what();
    fail("{} is not valid JSON: {}. Correct it or download it again.", file_.name(),
         printable(message.substr(message.find("] ") + 2), 200));
  }

 private:
  bool is_model_member(std::string_view name) const {
    return path_.size() == 2 && path_[1] == "model" && key_ == name;
  }

  void take_merge(std::string_view pair) {
    buffer_.note_value();
    add_merge(pair, file_.name(), definition_.merges->pairs);
  }

  bool write(std::string_view text) {
    buffer_.note_value();
    if (place_ == Place::vocabulary) {
      fail("{}: the id of the token \"{}\" is not a whole number. Download it again.", file_.name(),
           printable(key_));
    }
    if (place_ != Place::elsewhere) {
      fail("{}: merge {} is not two tokens. Download it again.", file_.name(),
           definition_.merges->pairs.size() + 1);
    }
    if (rest_.size() + text.size() > max_tokenizer_settings_size.count) {
      fail("{} has more than the limit of {} beside its vocabulary. Download it again.",
           file_.name(), to_string(max_tokenizer_settings_size));
    }
    const bool first = rest_.empty() || rest_.ends_with('{') || rest_.ends_with('[');
    if (!first && !rest_.ends_with(':')) rest_ += ',';
    rest_ += text;
    return true;
  }

  void descend(std::string_view bracket) {
    if (path_.size() == max_json_depth) {
      fail("{} nests JSON more than {} levels deep. Flatten it.", file_.name(), max_json_depth);
    }
    write(bracket);
    path_.push_back(std::exchange(key_, {}));
  }

  bool ascend(char bracket) {
    place_ = Place::elsewhere;
    rest_ += bracket;
    path_.pop_back();
    key_.clear();
    return true;
  }

  const ByteSource& file_;
  ByteSourceBuffer buffer_;
  bool root_is_vocabulary_;
  TokenizerDefinition& definition_;
  Place place_ = Place::elsewhere;
  std::vector<std::string> path_;  // The key of each open container; the root's is empty.
  std::string key_;
  std::string pair_;
  std::string rest_;
};

bool starts_with_utf16_mark(const ByteSource& file) {
  std::byte first{};
  if (file.size() > 0) file.read(0, {&first, 1});
  return first >= std::byte{0xFE};
}

std::string scan_vocabulary_json(const ByteSource& file, bool root_is_vocabulary,
                                 TokenizerDefinition& definition) {
  if (file.size() > max_tokenizer_json_size.count) {
    fail("{} has {}, but the limit for a tokenizer is {}. Check that it is the right file.",
         file.name(), to_string(Bytes{file.size()}), to_string(max_tokenizer_json_size));
  }
  std::shared_ptr<const ByteSource> converted;
  if (starts_with_utf16_mark(file)) {
    converted = memory_source(file.name(), file.read_text(max_tokenizer_json_size));
  }
  return VocabularyScanner(converted ? *converted : file, root_is_vocabulary, definition).scan();
}

}  // namespace

std::string stream_tokenizer_json(const ByteSource& file, TokenizerDefinition& definition) {
  return scan_vocabulary_json(file, false, definition);
}

void stream_vocab_json(const ByteSource& file, TokenizerDefinition& definition) {
  scan_vocabulary_json(file, true, definition);
}

}  // namespace caravan

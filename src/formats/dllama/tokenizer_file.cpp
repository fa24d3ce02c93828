#include "formats/dllama/tokenizer_file.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "base/error.h"
#include "base/utf8.h"
#include "formats/chat_format.h"
#include "formats/dllama/fields.h"
#include "formats/dllama/known_vocabularies.h"

namespace caravan::dllama {
namespace {

constexpr Bytes max_tokenizer_file = mebibytes(64);
constexpr uint32_t max_token_records = 1 << 21;
constexpr uint32_t max_listed_ends = 256;
/// How many more rows than tokens a model may have and still be taken for the tokenizer's own.
constexpr uint32_t max_padding_rows = 1024;

constexpr uint32_t tokenizer_pairs_magic = 0x567124;
constexpr uint32_t tokenizer_fixed_magic = 0x567123;

namespace tokenizer_key {
enum Key : uint32_t {
  version,
  token_count,
  longest_token,
  bos,
  eos,
  padding,
  end_of_turn,
  template_size,
  stop_bytes,
  eos_list_size,
  add_bos,
};
}  // namespace tokenizer_key

/// Reads what follows the header, in order.
class TokenizerBody {
 public:
  TokenizerBody(const ByteSource& file, uint32_t start)
      : file_(file), content_(file.read_all(max_tokenizer_file)), position_(start) {}

  bool at_end() const { return position_ == content_.size(); }

  std::string_view text(uint32_t length) {
    file_.require(position_, length);
    position_ += length;
    return std::string_view(content_).substr(position_ - length, length);
  }

  template <class Number>
  Number number() {
    Number value{};
    std::memcpy(&value, text(sizeof value).data(), sizeof value);
    return value;
  }

 private:
  const ByteSource& file_;
  std::string content_;
  size_t position_;
};

Fields read_tokenizer_fields(const ByteSource& file) {
  using enum tokenizer_key::Key;
  const uint32_t magic = read_words(file, 0, 1)[0];
  if (magic == tokenizer_pairs_magic) return Fields::read_pairs(file, add_bos);
  if (magic == tokenizer_fixed_magic) {
    return Fields::read_fixed(file, 4, {token_count, longest_token, bos, eos, padding});
  }
  if (!is_tokenizer_file(file)) {
    file.require(0, 24);
    fail("{} does not start as a distributed-llama tokenizer does. Download it again.",
         file.name());
  }
  // llama2.c's layout, which only Llama 2's vocabulary was saved in.
  Fields fields = Fields::read_fixed(file, 0, {longest_token});
  fields.set(bos, 1);
  fields.set(eos, 2);
  return fields;
}

// Version 0 has six strings in place of a template and a stop.
void read_chat_strings(TokenizerBody& body, uint32_t count, Vocabulary& vocabulary) {
  enum { message_start, role_start, role_end, message_end, reply_start, stop, string_count };
  if (count != string_count) {
    fail("{} is damaged: it announces {} chat strings, not 6. Download it again.",
         vocabulary.source, count);
  }
  std::vector<uint32_t> lengths(count);
  for (uint32_t& length : lengths) length = body.number<uint32_t>();
  std::vector<std::string> strings(count);
  for (uint32_t i = 0; i < count; ++i) strings[i] = body.text(lengths[i]);
  ChatFormat format = named_role_chat_format(strings[message_start] + strings[role_start],
                                             strings[role_end], strings[message_end]);
  format.reply_start = strings[reply_start];
  vocabulary.chat_template = "{{ bos_token }}" + to_jinja(format);
  if (!strings[stop].empty()) vocabulary.chat_stops.push_back(strings[stop]);
}

void read_chat_settings(const Fields& fields, TokenizerBody& body, Vocabulary& vocabulary) {
  const uint32_t version = fields.get(tokenizer_key::version, 1);
  if (version > 1) {
    fail(
        "{} is a distributed-llama tokenizer of version {}, but only 0 and 1 are known. Give the "
        "model's own tokenizer with --tokenizer.",
        vocabulary.source, version);
  }
  const uint32_t size = fields.get(tokenizer_key::template_size);
  if (version == 0 && size > 0) {
    read_chat_strings(body, size, vocabulary);
  } else {
    vocabulary.chat_template = body.text(size);
  }
  const std::string_view stop = body.text(fields.get(tokenizer_key::stop_bytes));
  if (!stop.empty()) vocabulary.chat_stops.emplace_back(stop);
}

void read_special_ids(const Fields& fields, TokenizerBody& body, Vocabulary& vocabulary) {
  const auto id_of = [&](uint32_t key) {
    const std::optional<uint32_t> id = fields.find(key);
    return id == UINT32_MAX ? std::nullopt : id;
  };
  vocabulary.bos = id_of(tokenizer_key::bos);
  vocabulary.add_bos = vocabulary.bos && fields.get(tokenizer_key::add_bos, 1) != 0;
  std::vector<TokenId>& ends = vocabulary.end_tokens;
  for (const uint32_t key : {tokenizer_key::eos, tokenizer_key::end_of_turn}) {
    if (const auto id = id_of(key)) ends.push_back(*id);
  }
  const uint32_t listed = fields.get(tokenizer_key::eos_list_size);
  if (listed > max_listed_ends) {
    fail("{} is damaged: it lists {} end tokens, but the limit is {}. Download it again.",
         vocabulary.source, listed, max_listed_ends);
  }
  for (uint32_t i = 0; i < listed; ++i) ends.push_back(body.number<uint32_t>());
  if (!ends.empty()) vocabulary.eos = ends.front();
}

/// Without a `count`, reads to the end of the file.
void read_token_records(std::optional<uint32_t> count, TokenizerBody& body,
                        Vocabulary& vocabulary) {
  while (count ? vocabulary.tokens.size() < *count : !body.at_end()) {
    if (vocabulary.tokens.size() == max_token_records) {
      fail("{} has more than {} tokens, which is the limit. Check that it is the right file.",
           vocabulary.source, max_token_records);
    }
    vocabulary.scores.push_back(body.number<float>());
    vocabulary.tokens.push_back(body.text(body.number<uint32_t>()));
  }
  if (!body.at_end() || vocabulary.tokens.empty()) {
    fail(
        "{} is damaged: its header lists {} tokens, which is not what it holds. Download it again.",
        vocabulary.source, vocabulary.tokens.size());
  }
}

/// The file's tokens as they are stored, which leaves their kind and their types open.
Vocabulary read_stored_vocabulary(const ByteSource& file) {
  const Fields fields = read_tokenizer_fields(file);
  TokenizerBody body(file, fields.end());
  Vocabulary vocabulary{.source = file.name()};
  read_chat_settings(fields, body, vocabulary);
  read_special_ids(fields, body, vocabulary);
  read_token_records(fields.find(tokenizer_key::token_count), body, vocabulary);
  return vocabulary;
}

/// distributed-llama names a pair dllama_model_NAME.m and dllama_tokenizer_NAME.t.
std::string_view name_of_pair(std::string_view file, std::string_view prefix) {
  if (file.starts_with(prefix)) file.remove_prefix(prefix.size());
  return file.substr(0, file.rfind('.'));
}

Tokenizer choose_tokenizer(const Folder& folder, const std::vector<std::string>& candidates,
                           const std::string& model, uint32_t vocabulary_size) {
  for (const std::string& name : candidates) {
    if (name_of_pair(name, "dllama_tokenizer_") == name_of_pair(model, "dllama_model_")) {
      return read_tokenizer_file(*folder.open(name));
    }
  }
  std::vector<std::string> suitable;
  std::string listing;
  for (const std::string& name : candidates) {
    const uint32_t size = read_stored_vocabulary(*folder.open(name)).tokens.size();
    if (size <= vocabulary_size && vocabulary_size - size <= max_padding_rows) {
      suitable.push_back(name);
    }
    listing += fmt::format("{}{} has {}", listing.empty() ? "" : ", ", printable(name), size);
  }
  if (suitable.size() != 1) {
    fail("{} has {} tokens, and {} in {} suits it: {}. Name its own with --tokenizer FILE.",
         printable(model), vocabulary_size,
         suitable.empty() ? "no tokenizer" : "more than one tokenizer", folder.name(), listing);
  }
  return read_tokenizer_file(*folder.open(suitable.front()));
}

}  // namespace

bool is_tokenizer_file(const ByteSource& file) {
  const uint32_t magic = read_magic(file).value_or(0);
  if (magic == tokenizer_pairs_magic || magic == tokenizer_fixed_magic) return true;
  // Without a magic, a file is known by its first token, after the header and a score.
  constexpr std::string_view first_record("\5\0\0\0<unk>", 9);
  std::string found(first_record.size(), '\0');
  if (file.size() < 8 + found.size()) return false;
  file.read(8, std::as_writable_bytes(std::span(found)));
  return found == first_record;
}

Tokenizer read_tokenizer_file(const ByteSource& file) {
  return make_tokenizer(complete_vocabulary(read_stored_vocabulary(file)));
}

std::function<Tokenizer()> tokenizer_beside(const std::shared_ptr<const Folder>& folder,
                                            const std::string& model, uint32_t vocabulary_size) {
  std::vector<std::string> candidates = folder->list();
  // A `.t` file counts even if it is unreadable, so that its fault is what the user hears of.
  std::erase_if(candidates, [&](const std::string& name) {
    if (name.starts_with('.')) return true;
    return !name.ends_with(".t") &&
           !(name.ends_with(".bin") && is_tokenizer_file(*folder->open(name)));
  });
  if (candidates.empty()) return nullptr;
  return [=] { return choose_tokenizer(*folder, candidates, model, vocabulary_size); };
}

}  // namespace caravan::dllama

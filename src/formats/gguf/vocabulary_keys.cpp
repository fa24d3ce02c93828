#include "formats/gguf/vocabulary_keys.h"

#include <fmt/format.h>

#include "text/encoding/token_table.h"

namespace caravan::gguf {
namespace {

constexpr const char* kind_key = "tokenizer.ggml.model";
constexpr const char* tokens_key = "tokenizer.ggml.tokens";
constexpr const char* scores_key = "tokenizer.ggml.scores";
constexpr const char* types_key = "tokenizer.ggml.token_type";
constexpr const char* merges_key = "tokenizer.ggml.merges";
constexpr const char* nfc_key = "tokenizer.ggml.normalizer.nfc";
constexpr const char* chat_stops_key = "caravan.chat_stops";
constexpr const char* more_end_tokens_key = "caravan.end_tokens";
constexpr std::array end_token_keys = {"tokenizer.ggml.eot_token_id",
                                       "tokenizer.ggml.eom_token_id"};

template <class Field>
struct VocabularyKey {
  const char* name;
  Field Vocabulary::*field;
};

constexpr VocabularyKey<std::string> text_keys[] = {
    {"general.name", &Vocabulary::model_name},
    {kind_key, &Vocabulary::kind},
    {"tokenizer.ggml.pre", &Vocabulary::pre_tokenizer},
    {"tokenizer.chat_template", &Vocabulary::chat_template},
    {"tokenizer.chat_template.tool_use", &Vocabulary::tool_chat_template},
};
constexpr VocabularyKey<std::optional<TokenId>> token_keys[] = {
    {"tokenizer.ggml.bos_token_id", &Vocabulary::bos},
    {"tokenizer.ggml.eos_token_id", &Vocabulary::eos},
    {"tokenizer.ggml.unknown_token_id", &Vocabulary::unknown},
};
constexpr VocabularyKey<std::optional<bool>> flag_keys[] = {
    {"tokenizer.ggml.add_bos_token", &Vocabulary::add_bos},
    {"tokenizer.ggml.add_eos_token", &Vocabulary::add_eos},
    {"tokenizer.ggml.add_space_prefix", &Vocabulary::add_space_prefix},
};

/// llama.cpp wants a token for each row of the embedding.
void pad_tokens(Vocabulary& vocabulary, const Checkpoint& checkpoint) {
  const uint32_t rows = checkpoint.spec.vocabulary_size;
  if (vocabulary.tokens.size() > rows) {
    fail(
        "{}: the tokenizer has {} tokens but the model only {}, so it does not belong to this "
        "model. Download both again.",
        checkpoint.source, vocabulary.tokens.size(), rows);
  }
  vocabulary.types.resize(vocabulary.tokens.size(), TokenType::normal);
  vocabulary.types.resize(rows, TokenType::unused);
  if (!vocabulary.scores.empty()) vocabulary.scores.resize(rows, -1000);
  for (uint32_t id = vocabulary.tokens.size(); id < rows; ++id) {
    vocabulary.tokens.push_back(fmt::format("[PAD{}]", id));
  }
}

void write_end_tokens(const Vocabulary& vocabulary, const Checkpoint& checkpoint,
                      HeaderWriter& header) {
  std::vector<TokenId> tokens = vocabulary.end_tokens;
  for (const TokenId token : checkpoint.end_tokens) {
    if (token != vocabulary.eos && std::ranges::count(tokens, token) == 0) tokens.push_back(token);
  }
  for (const char* key : end_token_keys) {
    if (tokens.empty() || tokens.front() >= vocabulary.tokens.size()) break;
    header.count(key, tokens.front());
    tokens.erase(tokens.begin());
  }
  if (!tokens.empty()) header.list<uint32_t>(more_end_tokens_key, ValueType::u32, tokens);
}

}  // namespace

bool has_vocabulary(const Metadata& keys) {
  const std::string kind = keys.text(kind_key).value_or("none");
  return kind != "none" && kind != "no_vocab";
}

Vocabulary read_vocabulary(const Metadata& keys) {
  if (keys.length(tokens_key) > max_token_count) {
    fail_damaged(keys.source(), "it has {} tokens where at most {} are allowed",
                 keys.length(tokens_key), max_token_count);
  }
  Vocabulary vocabulary{.source = keys.source(),
                        .tokens = keys.texts(tokens_key),
                        .scores = keys.floats(scores_key),
                        .merges = keys.texts(merges_key),
                        .nfc = keys.flag(nfc_key).value_or(false)};
  for (const uint32_t type : keys.counts(types_key)) {
    vocabulary.types.push_back(static_cast<TokenType>(std::min<uint32_t>(type, UINT8_MAX)));
  }
  for (const auto& key : text_keys) vocabulary.*key.field = keys.text(key.name).value_or("");
  for (const auto& key : token_keys) vocabulary.*key.field = keys.count(key.name);
  for (const auto& key : flag_keys) vocabulary.*key.field = keys.flag(key.name);
  for (const char* key : end_token_keys) {
    if (const auto token = keys.count(key)) vocabulary.end_tokens.push_back(*token);
  }
  const StringList stops = keys.texts(chat_stops_key);
  for (uint32_t i = 0; i < stops.size(); ++i) vocabulary.chat_stops.emplace_back(stops[i]);
  return vocabulary;
}

std::vector<TokenId> read_more_end_tokens(const Metadata& keys) {
  return keys.counts(more_end_tokens_key);
}

void write_vocabulary(const Checkpoint& checkpoint, HeaderWriter& header) {
  Vocabulary vocabulary{.kind = "none"};
  if (checkpoint.read_tokenizer) {
    vocabulary = describe_vocabulary(checkpoint.read_tokenizer());
    pad_tokens(vocabulary, checkpoint);
    header.list<std::string_view>(tokens_key, ValueType::string, vocabulary.tokens);
    header.list<int32_t>(types_key, ValueType::i32, vocabulary.types);
  }
  if (!vocabulary.scores.empty()) header.list<float>(scores_key, ValueType::f32, vocabulary.scores);
  if (!vocabulary.tokens.empty() && vocabulary.kind != "llama") {
    header.list<std::string_view>(merges_key, ValueType::string, vocabulary.merges);
  }
  if (!vocabulary.chat_stops.empty()) {
    header.list<std::string_view>(chat_stops_key, ValueType::string, vocabulary.chat_stops);
  }
  for (const auto& key : text_keys) {
    if (!(vocabulary.*key.field).empty()) header.text(key.name, vocabulary.*key.field);
  }
  for (const auto& key : token_keys) {
    if (const auto token = vocabulary.*key.field) header.count(key.name, *token);
  }
  for (const auto& key : flag_keys) {
    if (const auto flag = vocabulary.*key.field) header.flag(key.name, *flag);
  }
  if (vocabulary.nfc) header.flag(nfc_key, true);
  write_end_tokens(vocabulary, checkpoint, header);
}

}  // namespace caravan::gguf

#include "formats/dllama/known_vocabularies.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/error.h"
#include "base/utf8.h"
#include "formats/chat_format.h"
#include "text/encoding/spelling.h"

namespace caravan::dllama {
namespace {

struct KnownVocabulary {
  std::string_view pre_tokenizer;
  Range ordinary;  ///< The tokens before and after these were added to it.
  std::array<std::pair<TokenId, std::string_view>, 3> landmarks;
};

// The byte-level vocabularies of the families that distributed-llama runs.
constexpr KnownVocabulary known_vocabularies[] = {
    {"llama-bpe", {0, 128000}, {{{1000, "indow"}, {40000, "/resources"}, {127999, "锦"}}}},
    {"qwen2", {0, 151643}, {{{1000, "atus"}, {40000, " curse"}, {151642, "⽗"}}}},
    {"smollm", {17, 49152}, {{{1001, " loc"}, {40001, " defiance"}, {49151, "ectable"}}}},
};

const KnownVocabulary* recognise_vocabulary(const StringList& tokens) {
  const auto is_there = [&](const auto& landmark) {
    return landmark.first < tokens.size() && tokens[landmark.first] == landmark.second;
  };
  for (const KnownVocabulary& known : known_vocabularies) {
    if (std::ranges::all_of(known.landmarks, is_there)) return &known;
  }
  return nullptr;
}

bool has_spelling(const StringList& tokens, std::string_view spelling) {
  for (TokenId id = 0; id < tokens.size(); ++id) {
    if (tokens[id] == spelling) return true;
  }
  return false;
}

bool is_marker(const Vocabulary& vocabulary, TokenId id) {
  const std::string_view text = vocabulary.tokens[id];
  const auto between = [&](std::string_view open, std::string_view close) {
    return text.size() > open.size() + close.size() && text.starts_with(open) &&
           text.ends_with(close);
  };
  return id == vocabulary.bos || std::ranges::count(vocabulary.end_tokens, id) > 0 ||
         between("<|", "|>") || between("<｜", "｜>");
}

/// Where SentencePiece's 256 byte tokens start. Newer converters store each as its raw byte, and
/// then only their equal scores tell them from the alphabet of a byte-level vocabulary.
std::optional<TokenId> find_byte_tokens(const Vocabulary& vocabulary) {
  uint32_t run = 0;
  const auto continues_run = [&](TokenId id) {
    const std::string_view text = vocabulary.tokens[id];
    if (text.size() != 1) return parse_byte_token(text) == run;
    return static_cast<uint8_t>(text[0]) == run && vocabulary.scores[id] == 0;
  };
  for (TokenId id = 0; id < vocabulary.tokens.size(); ++id) {
    run = continues_run(id) ? run + 1 : 0;
    if (run == 256) return id - 255;
  }
  return std::nullopt;
}

TokenType sentencepiece_type(const Vocabulary& vocabulary, TokenId id, TokenId first_byte) {
  if (id < first_byte) {
    return vocabulary.tokens[id] == "<unk>" ? TokenType::unknown : TokenType::control;
  }
  if (id < first_byte + 256) return TokenType::byte;
  return is_marker(vocabulary, id) ? TokenType::control : TokenType::normal;
}

void complete_sentencepiece(Vocabulary& vocabulary, TokenId first_byte) {
  StringList spellings;
  for (TokenId id = 0; id < vocabulary.tokens.size(); ++id) {
    const TokenType type = sentencepiece_type(vocabulary, id, first_byte);
    std::string_view text = vocabulary.tokens[id];
    // The converter of May 2024 wrote "\n<s>\n".
    if (type == TokenType::control && text.starts_with("\n<") && text.ends_with(">\n")) {
      text = text.substr(1, text.size() - 2);
    }
    std::string spelling;
    if (type == TokenType::byte) {
      spelling = byte_token_spelling(static_cast<uint8_t>(id - first_byte));
    } else if (repair_utf8(text) == text) {
      append_replaced(spelling, text, " ", space_mark);
    } else {
      fail(
          "{}: token {} is not UTF-8, as SentencePiece's must be, so its converter damaged it. "
          "Give "
          "the model's own tokenizer with --tokenizer.",
          vocabulary.source, id);
    }
    if (type == TokenType::unknown) vocabulary.unknown = id;
    spellings.push_back(spelling);
    vocabulary.types.push_back(type);
  }
  vocabulary.kind = "llama";
  vocabulary.tokens = std::move(spellings);
  // distributed-llama chatted so with every model until its files had templates.
  if (vocabulary.chat_template.empty()) vocabulary.chat_template = to_jinja(llama2_chat_format());
}

/// Converters before 2025 left tokens in GPT-2's alphabet, which has no plain space.
StringList raw_spellings(StringList tokens) {
  if (has_spelling(tokens, " ") || !has_spelling(tokens, "Ġ")) return tokens;
  StringList raw;
  for (TokenId id = 0; id < tokens.size(); ++id) {
    std::string bytes;
    append_unspelled_bytes(bytes, tokens[id]);
    raw.push_back(bytes);
  }
  return raw;
}

std::string template_by_markers(const StringList& tokens) {
  if (has_spelling(tokens, "<|start_header_id|>") && has_spelling(tokens, "<|eot_id|>")) {
    return to_jinja(llama3_chat_format());
  }
  if (!has_spelling(tokens, "<|im_start|>")) return {};
  return to_jinja(chatml_chat_format());
}

TokenType byte_level_type(const Vocabulary& vocabulary, TokenId id, const KnownVocabulary* known) {
  if (known == nullptr) return is_marker(vocabulary, id) ? TokenType::control : TokenType::normal;
  if (id < known->ordinary.begin) return TokenType::control;
  if (id < known->ordinary.end) return TokenType::normal;
  // Qwen's `<think>` is cut out whole like a marker, but an answer shows it.
  return is_marker(vocabulary, id) ? TokenType::control : TokenType::user_defined;
}

/// An unknown vocabulary gets no splitting pattern, which is how distributed-llama treats them all.
void complete_byte_level(Vocabulary& vocabulary) {
  vocabulary.kind = "bytes";
  vocabulary.tokens = raw_spellings(std::move(vocabulary.tokens));
  const KnownVocabulary* known = recognise_vocabulary(vocabulary.tokens);
  if (known != nullptr) vocabulary.pre_tokenizer = known->pre_tokenizer;
  vocabulary.nfc = vocabulary.pre_tokenizer == "qwen2";
  for (TokenId id = 0; id < vocabulary.tokens.size(); ++id) {
    vocabulary.types.push_back(byte_level_type(vocabulary, id, known));
  }
  if (vocabulary.chat_template.empty()) {
    vocabulary.chat_template = template_by_markers(vocabulary.tokens);
  }
}

}  // namespace

Vocabulary complete_vocabulary(Vocabulary stored) {
  if (const std::optional<TokenId> first_byte = find_byte_tokens(stored)) {
    complete_sentencepiece(stored, *first_byte);
  } else {
    complete_byte_level(stored);
  }
  return stored;
}

}  // namespace caravan::dllama

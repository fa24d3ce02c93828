#include "text/encoding/bpe.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <string>

#include "base/error.h"
#include "base/utf8.h"
#include "text/encoding/spelling.h"

namespace caravan {
namespace {

constexpr TokenId no_token = UINT32_MAX;
constexpr uint32_t no_merge = UINT32_MAX;
constexpr Bytes max_word_size = mebibytes(8);

}  // namespace

Bpe::Bpe(TokenTable tokens, const std::optional<SpelledMerges>& merges, BpeOptions options)
    : tokens_(std::move(tokens)), options_(std::move(options)) {
  tokens_.shrink_to_fit();
  if (merges) merge_list_.emplace(*merges, tokens_);
  if (!options_.scores.empty()) options_.scores.resize(tokens_.size());

  for (char32_t code = 0; code < low_characters_.size(); ++code) {
    std::string character;
    append_utf8(character, code);
    low_characters_[code] = tokens_.find(character).value_or(no_token);
  }
  for (size_t byte = 0; byte < byte_tokens_.size(); ++byte) {
    const auto token = tokens_.find(byte_token_spelling(static_cast<uint8_t>(byte)));
    byte_tokens_[byte] = options_.byte_fallback ? token.value_or(no_token) : no_token;
  }
  // Characters that are dropped or fused may give a mark any neighbour.
  if (!tokens_.find(space_mark) || (!options_.byte_fallback && !options_.unknown)) {
    precedes_space_.set();
  }
  for (TokenId token = 0; token < tokens_.size(); ++token) {
    const std::string_view spelling = tokens_.spelling(token);
    for (size_t at = 0; (at = spelling.find(space_mark, at + 1)) != std::string_view::npos;) {
      precedes_space_.set(static_cast<uint8_t>(spelling[at - 1]));
    }
  }
}

uint32_t Bpe::rank_by_score(TokenId token) const {
  if (options_.scores.empty()) return token;
  // A float's bits, turned so that they fall as it rises. Adding zero makes −0 equal to 0.
  const auto bits = std::bit_cast<uint32_t>(options_.scores[token] + 0.0F);
  return bits >> 31 != 0 ? bits : bits ^ 0x7FFFFFFF;
}

TokenId Bpe::character_token(std::string_view text, char32_t code) const {
  if (code < low_characters_.size()) return low_characters_[code];
  return tokens_.find(text).value_or(no_token);
}

// Appends what stands for text that has no token.
void Bpe::spell_out(std::string_view text, bool after_unknown, std::vector<TokenId>& out) const {
  const auto token_of = [&](char byte) { return byte_tokens_[static_cast<uint8_t>(byte)]; };
  if (std::none_of(text.begin(), text.end(), [&](char b) { return token_of(b) == no_token; })) {
    std::transform(text.begin(), text.end(), std::back_inserter(out), token_of);
  } else if (options_.unknown && !(options_.fuse_unknown && after_unknown)) {
    out.push_back(*options_.unknown);
  }
}

// To SentencePiece a whole text is one word. No token spans most of its spaces, though, and short
// runs merge several times faster than one long one.
size_t Bpe::run_length(std::string_view word) const {
  for (size_t at = 0; (at = word.find(space_mark, at + 1)) != std::string_view::npos;) {
    if (!precedes_space_[static_cast<uint8_t>(word[at - 1])]) return at;
  }
  return word.size();
}

void Bpe::Encoder::encode(std::string_view word) {
  if (bpe_.options_.whole_words) {
    const std::optional<TokenId> token = bpe_.tokens_.find(word);
    if (token && is_ordinary(bpe_.tokens_.type(*token))) return out_.push_back(*token);
  }
  while (!word.empty()) {
    const size_t length = bpe_.run_length(word);
    encode_run(word.substr(0, length));
    word.remove_prefix(length);
  }
}

void Bpe::Encoder::encode_run(std::string_view run) {
  if (run.size() > max_word_size.count) {
    fail("the text has a word of more than the limit of {}. Break it up.",
         to_string(max_word_size));
  }
  text_ = run;
  start_symbols();
  merge_all();
  emit_symbols();
}

void Bpe::Encoder::start_symbols() {
  symbols_.clear();
  for (size_t at = 0; at < text_.size();) {
    const Utf8Character character = first_character(text_.substr(at));
    const std::string_view text = text_.substr(at, character.length);
    const TokenId token = bpe_.character_token(text, character.code);
    if (token != no_token || !bpe_.merge_list_) {
      add_symbol(token, at);
    } else {
      // A list merges ids, so it needs the stand-ins now. Scores merge text, and they come last.
      fallback_.clear();
      const bool after_unknown =
          !symbols_.empty() && symbols_.back().token == bpe_.options_.unknown;
      bpe_.spell_out(text, after_unknown, fallback_);
      for (const TokenId stand_in : fallback_) add_symbol(stand_in, at);
    }
    at += character.length;
  }
  add_symbol(no_token, text_.size());
}

void Bpe::Encoder::add_symbol(TokenId token, size_t begin) {
  const auto index = static_cast<uint32_t>(symbols_.size());
  symbols_.push_back(
      {token, static_cast<uint32_t>(begin), index - 1, index + 1, no_merge, no_token});
}

void Bpe::Encoder::offer_merge(uint32_t left) {
  Symbol& symbol = symbols_[left];
  symbol.rank = no_merge;
  if (symbol.next + 1 == symbols_.size()) return;

  const Symbol& right = symbols_[symbol.next];
  if (bpe_.merge_list_) {
    const std::optional<uint32_t> rank = bpe_.merge_list_->rank(symbol.token, right.token);
    if (!rank) return;
    symbol.rank = *rank;
    symbol.merged = bpe_.merge_list_->merges()[*rank].result;
  } else {
    const std::optional<TokenId> token = bpe_.tokens_.find(text_between(left, right.next));
    if (!token || !is_ordinary(bpe_.tokens_.type(*token))) return;
    symbol.rank = std::min(bpe_.rank_by_score(*token), no_merge - 1);
    symbol.merged = *token;
  }
  heap_.push_back(uint64_t{symbol.rank} << 32 | left);
  std::push_heap(heap_.begin(), heap_.end(), std::greater<>());
}

void Bpe::Encoder::merge_all() {
  for (uint32_t left = 0; left + 1 < symbols_.size(); ++left) offer_merge(left);
  while (!heap_.empty()) {
    std::pop_heap(heap_.begin(), heap_.end(), std::greater<>());
    const uint64_t best = heap_.back();
    heap_.pop_back();
    const auto left = static_cast<uint32_t>(best);
    Symbol& symbol = symbols_[left];
    if (symbol.rank != best >> 32) continue;

    Symbol& swallowed = symbols_[symbol.next];
    swallowed.rank = no_merge;
    symbol.token = symbol.merged;
    symbol.next = swallowed.next;
    symbols_[symbol.next].previous = left;
    if (left > 0) offer_merge(symbol.previous);
    offer_merge(left);
  }
}

void Bpe::Encoder::emit_symbols() {
  const size_t first = out_.size();
  for (uint32_t at = 0; at + 1 < symbols_.size(); at = symbols_[at].next) {
    if (symbols_[at].token != no_token) {
      out_.push_back(symbols_[at].token);
    } else {
      const bool after_unknown = out_.size() > first && out_.back() == bpe_.options_.unknown;
      bpe_.spell_out(text_between(at, symbols_[at].next), after_unknown, out_);
    }
  }
}

std::string_view Bpe::Encoder::text_between(uint32_t first, uint32_t after_last) const {
  return text_.substr(symbols_[first].begin, symbols_[after_last].begin - symbols_[first].begin);
}

}  // namespace caravan

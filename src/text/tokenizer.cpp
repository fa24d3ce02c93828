#include "text/tokenizer.h"

#include <algorithm>

#include "text/detokenizer.h"
#include "text/encoding/parts.h"

namespace caravan {
namespace {

// Cuts out added tokens, normalizes what is left, cuts out those that are looked for after that,
// and merges the words that the pre-tokenizers make of the rest.
class PromptEncoder {
 public:
  PromptEncoder(const Tokenizer::Parts& parts, std::span<const Range> literal, bool parse_special,
                std::vector<TokenId>& out)
      : parts_(parts),
        literal_(literal),
        parse_special_(parse_special),
        out_(out),
        words_(parts.bpe, out) {}

  void encode(std::string_view text) {
    // Normalizing loses the places of the literal ranges. So where there are any, every special
    // token is looked for in the raw text.
    const auto allowed = [&](const AddedToken& token, size_t begin) {
      if (!is_special(parts_.tokens().type(token.id))) return true;
      if (literal_.empty()) return parse_special_ && token.stage == AddedToken::Stage::raw;
      return parse_special_ && !overlaps_literal(begin, begin + token.content.size());
    };
    cut_out(parts_.in_raw_text, {text}, allowed, [&](TextPiece piece) { encode_raw(piece); });
  }

 private:
  void encode_raw(TextPiece raw) {
    const auto allowed = [&](const AddedToken& token, size_t /*begin*/) {
      return !is_special(parts_.tokens().type(token.id)) || (parse_special_ && literal_.empty());
    };
    const std::string& source = parts_.tokens().source();
    const std::string text = normalize_text(parts_.pipeline, raw, source);
    cut_out(parts_.in_normalized_text, {text, raw.at_start}, allowed, [&](TextPiece piece) {
      run_text_steps(parts_.pipeline.pre_tokenizers, piece, source,
                     [&](std::string_view word) { words_.encode(word); });
    });
  }

  void cut_out(const AddedTokenFinder& finder, TextPiece piece, AddedTokenFinder::Filter allowed,
               FunctionRef<void(TextPiece)> encode_between) {
    for (size_t done = 0; done < piece.text.size();) {
      const auto found = finder.find(piece.text, done, allowed);
      const size_t end = found ? found->begin : piece.text.size();
      if (end > done) {
        encode_between({piece.text.substr(done, end - done), piece.at_start && done == 0});
      }
      if (!found) break;
      out_.push_back(found->id);
      done = found->end;
    }
  }

  bool overlaps_literal(size_t begin, size_t end) const {
    auto range = std::partition_point(literal_.begin(), literal_.end(),
                                      [&](Range each) { return each.end <= begin; });
    while (range != literal_.end() && range->empty()) ++range;
    return range != literal_.end() && range->begin < end;
  }

  const Tokenizer::Parts& parts_;
  std::span<const Range> literal_;
  bool parse_special_;
  std::vector<TokenId>& out_;
  Bpe::Encoder words_;
};

std::vector<TokenId> listed_or(const std::vector<TokenId>& listed, std::optional<TokenId> single) {
  if (!listed.empty() || !single) return listed;
  return {*single};
}

std::vector<TokenId> encode_prompt(const Tokenizer& tokenizer, std::string_view text,
                                   std::span<const Range> literal, EncodeOptions options) {
  std::vector<TokenId> tokens;
  PromptEncoder(tokenizer.parts(), literal, options.parse_special, tokens).encode(text);

  const TokenizerSettings& settings = tokenizer.settings();
  const TextPipeline& pipeline = tokenizer.parts().pipeline;
  if (options.add_special && settings.add_bos) {
    const std::vector<TokenId> opening = listed_or(pipeline.opening, settings.bos);
    const bool present = tokens.size() >= opening.size() &&
                         std::equal(opening.begin(), opening.end(), tokens.begin());
    if (!present) tokens.insert(tokens.begin(), opening.begin(), opening.end());
  }
  if (options.add_special && settings.add_eos) {
    const std::vector<TokenId> closing = listed_or(pipeline.closing, settings.eos);
    tokens.insert(tokens.end(), closing.begin(), closing.end());
  }
  return tokens;
}

}  // namespace

Tokenizer::Tokenizer(std::shared_ptr<const Parts> parts, TokenizerSettings settings)
    : parts_(std::move(parts)), settings_(std::move(settings)) {}

std::vector<TokenId> Tokenizer::encode(std::string_view text, EncodeOptions options) const {
  return encode_prompt(*this, text, {}, options);
}

std::vector<TokenId> Tokenizer::encode(const MarkedText& prompt, EncodeOptions options) const {
  return encode_prompt(*this, prompt.text, prompt.literal, options);
}

std::string Tokenizer::decode(std::span<const TokenId> tokens) const {
  Detokenizer stream(*this, {}, {.show_special = true});
  std::string text;
  for (const TokenId token : tokens) text += stream.push(token);
  text += stream.finish();
  return text;
}

uint32_t Tokenizer::size() const { return parts_->tokens().size(); }

std::string Tokenizer::spelling(TokenId token) const {
  return std::string(parts_->tokens().spelling(token));
}

std::string Tokenizer::bytes(TokenId token) const {
  std::string text;
  parts_->append_text(token, text);
  return text;
}

std::optional<TokenId> Tokenizer::find(std::string_view spelling) const {
  return parts_->tokens().find(spelling);
}

bool Tokenizer::is_control(TokenId token) const {
  return parts_->tokens().type(token) == TokenType::control;
}

}  // namespace caravan

#include "text/encoding/definition.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/error.h"
#include "text/encoding/end_tokens.h"
#include "text/encoding/parts.h"
#include "text/encoding/spelling.h"

namespace caravan {
namespace {

void check_definition(const TokenizerDefinition& definition) {
  const TokenTable& tokens = definition.tokens;
  const TextPipeline& pipeline = definition.pipeline;
  if (tokens.size() == 0) fail("{} has no tokens. Download the tokenizer again.", tokens.source());
  if (pipeline.normalizers.size() + pipeline.pre_tokenizers.size() > max_text_steps) {
    fail("{} has over {} normalizers and pre-tokenizers. Simplify it.", tokens.source(),
         max_text_steps);
  }
  if (definition.added.size() > max_added_tokens) {
    fail("{} has {} added tokens, but the limit is {}. Download the tokenizer again.",
         tokens.source(), definition.added.size(), max_added_tokens);
  }

  const auto check_id = [&](std::optional<TokenId> id, std::string_view role) {
    if (!id || *id < tokens.size()) return;
    fail("{}: its {} token has the id {}, but there are only {} tokens. Download it again.",
         tokens.source(), role, *id, tokens.size());
  };
  check_id(definition.settings.bos, "BOS");
  check_id(definition.settings.eos, "EOS");
  check_id(definition.bpe.unknown, "unknown");
  for (const TokenId id : definition.settings.end_tokens) check_id(id, "end");
  for (const TokenId id : pipeline.opening) check_id(id, "BOS");
  for (const TokenId id : pipeline.closing) check_id(id, "EOS");
}

void complete_settings(TokenizerDefinition& definition) {
  TokenizerSettings& settings = definition.settings;
  settings.add_bos = settings.add_bos && (settings.bos || !definition.pipeline.opening.empty());
  settings.add_eos = settings.add_eos && (settings.eos || !definition.pipeline.closing.empty());

  std::vector<TokenId> candidates = std::exchange(settings.end_tokens, {});
  if (settings.eos) candidates.insert(candidates.begin(), *settings.eos);
  for (const TokenId token : find_end_tokens(definition.tokens)) {
    candidates.push_back(token);
    // Some files call these ordinary, but a user must not be able to end a turn by typing one.
    if (definition.tokens.type(token) == TokenType::normal) {
      definition.added.push_back({token, std::string(definition.tokens.spelling(token))});
    }
    if (is_ordinary(definition.tokens.type(token))) {
      definition.tokens.set_type(token, TokenType::control);
    }
  }
  for (const TokenId token : candidates) {
    if (std::count(settings.end_tokens.begin(), settings.end_tokens.end(), token) == 0) {
      settings.end_tokens.push_back(token);
    }
  }
}

void mark_byte_tokens(TokenTable& tokens) {
  for (int byte = 0; byte < 256; ++byte) {
    const auto token = tokens.find(byte_token_spelling(static_cast<uint8_t>(byte)));
    if (token && tokens.type(*token) == TokenType::normal) tokens.set_type(*token, TokenType::byte);
  }
}

struct StagedTokens {
  std::vector<AddedToken> raw;
  std::vector<AddedToken> normalized;
};

StagedTokens stage_added_tokens(TokenizerDefinition& definition) {
  StagedTokens staged;
  std::vector<bool> seen(definition.tokens.size());
  for (auto token = definition.added.rbegin(); token != definition.added.rend(); ++token) {
    if (token->content != definition.tokens.spelling(token->id)) continue;  // Renamed since.
    // A SentencePiece model's own symbols hold whatever the files beside it add.
    if (token->stage != AddedToken::Stage::already_normalized) {
      if (seen[token->id]) continue;
      seen[token->id] = true;
    }
    const bool raw = token->stage == AddedToken::Stage::raw;
    if (raw || is_special(definition.tokens.type(token->id))) staged.raw.push_back(*token);
    if (token->stage == AddedToken::Stage::normalized) {
      token->content =
          normalize_text(definition.pipeline, {token->content}, definition.tokens.source());
    }
    if (!raw) staged.normalized.push_back(std::move(*token));
  }
  return staged;
}

}  // namespace

void TokenizerDefinition::add_token(AddedToken token, bool special) {
  const TokenType type = special ? TokenType::control : TokenType::user_defined;
  if (tokens.spelling(token.id) != token.content || token.id >= tokens.size()) {
    tokens.set(token.id, token.content, type);
  } else if (!is_special(tokens.type(token.id))) {
    tokens.set_type(token.id, type);
  }
  added.push_back(std::move(token));
}

Tokenizer build_tokenizer(TokenizerDefinition definition) {
  check_definition(definition);
  complete_settings(definition);
  if (definition.bpe.byte_fallback || definition.pipeline.decoding.byte_tokens) {
    mark_byte_tokens(definition.tokens);
  }
  StagedTokens staged = stage_added_tokens(definition);
  auto parts = std::make_shared<const Tokenizer::Parts>(Tokenizer::Parts{
      Bpe(std::move(definition.tokens), definition.merges, std::move(definition.bpe)),
      std::move(definition.pipeline), AddedTokenFinder(std::move(staged.raw)),
      AddedTokenFinder(std::move(staged.normalized))});
  return {std::move(parts), std::move(definition.settings)};
}

}  // namespace caravan

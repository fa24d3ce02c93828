#include <bit>
#include <map>

#include "base/error.h"
#include "formats/tokenizers/protobuf.h"
#include "formats/tokenizers/readers.h"
#include "formats/tokenizers/size_limits.h"
#include "text/encoding/spelling.h"

namespace caravan {
namespace {

// The field numbers of sentencepiece_model.proto.
namespace model_field {
enum : uint8_t { pieces = 1, trainer_spec = 2, normalizer_spec = 3 };
}
namespace piece_field {
enum : uint8_t { piece = 1, score = 2, type = 3 };
}
namespace trainer_field {
enum : uint8_t {
  model_type = 3,
  space_as_suffix = 24,
  byte_fallback = 35,
  bos_id = 41,
  eos_id = 42
};
}
namespace normalizer_field {
enum : uint8_t { charsmap = 2, add_dummy_prefix = 3, remove_extra_spaces = 4, escape_spaces = 5 };
}

// A message in which no field repeats.
class ProtobufRecord {
 public:
  ProtobufRecord(std::string_view message, const std::string& source) {
    for_each_protobuf_field(message, source, [&](const ProtobufField& field) {
      if (field.number <= UINT8_MAX) fields_[field.number] = field;
    });
  }

  uint64_t value(uint64_t number, uint64_t fallback) const {
    return fields_.contains(number) ? fields_.at(number).value : fallback;
  }
  bool flag(uint64_t number, bool fallback) const { return value(number, fallback ? 1 : 0) != 0; }
  std::string_view bytes(uint64_t number) const {
    return fields_.contains(number) ? fields_.at(number).bytes : std::string_view();
  }

 private:
  std::map<uint64_t, ProtobufField> fields_;
};

void add_sentencepiece_token(const ProtobufRecord& piece, TokenizerDefinition& definition) {
  const TokenId id = definition.tokens.size();
  const uint64_t type_number = piece.value(piece_field::type, 1);
  if (type_number > static_cast<uint64_t>(TokenType::byte)) {
    fail("{}: piece {} has the unknown type {}. Download it again.", definition.tokens.source(), id,
         type_number);
  }
  const auto type = static_cast<TokenType>(type_number);
  const std::string_view spelling = piece.bytes(piece_field::piece);
  definition.tokens.set(id, spelling, type);
  const auto score_bits = static_cast<uint32_t>(piece.value(piece_field::score, 0));
  definition.bpe.scores.push_back(std::bit_cast<float>(score_bits));

  if (type == TokenType::unknown) definition.bpe.unknown = id;
  if (is_special(type)) definition.added.push_back({id, std::string(spelling)});
  if (type == TokenType::user_defined) {
    definition.added.push_back({id, std::string(spelling), AddedToken::Stage::already_normalized});
  }
}

void read_trainer_spec(const ProtobufRecord& trainer, TokenizerDefinition& definition) {
  constexpr uint64_t unigram = 1;
  constexpr uint64_t bpe = 2;
  const uint64_t model_type = trainer.value(trainer_field::model_type, unigram);
  if (model_type != bpe) {
    fail("{} is a SentencePiece {} model, but Caravan reads only BPE. Use a model with that.",
         definition.tokens.source(), model_type == unigram ? "Unigram" : "word or character");
  }
  if (trainer.flag(trainer_field::space_as_suffix, false)) {
    fail("{} sets treat_whitespace_as_suffix, which Caravan does not support. Use another model.",
         definition.tokens.source());
  }
  const auto id_at = [&](uint64_t field, uint64_t usual) -> std::optional<TokenId> {
    const uint64_t id = trainer.value(field, usual);  // −1 for none
    if (id >= definition.tokens.size()) return std::nullopt;
    return static_cast<TokenId>(id);
  };
  definition.settings.bos = id_at(trainer_field::bos_id, 1);
  definition.settings.eos = id_at(trainer_field::eos_id, 2);
  definition.settings.add_bos = true;
  definition.bpe.byte_fallback = trainer.flag(trainer_field::byte_fallback, false);
  definition.bpe.fuse_unknown = true;
}

TextPipeline read_normalizer_spec(const ProtobufRecord& normalizer, const TokenizerConfig& config,
                                  const std::string& source) {
  TextPipeline pipeline{.decoding = {.space = std::string(space_mark)}};
  std::vector<TextStep>& steps = pipeline.normalizers;
  if (const std::string_view rules = normalizer.bytes(normalizer_field::charsmap); !rules.empty()) {
    steps.emplace_back(CharacterMap(rules, source));
  }
  const bool trims = normalizer.flag(normalizer_field::remove_extra_spaces, true);
  if (trims) steps.emplace_back(ReplaceStep{Regex(R"(\A +|(?<= ) +)", source), ""});
  if (normalizer.flag(normalizer_field::add_dummy_prefix, true) &&
      config.add_prefix_space.value_or(true)) {
    steps.emplace_back(PrefixStep{.prefix = " ", .only_at_start = !config.legacy});
    pipeline.decoding.dropped_spaces = 1;
  }
  if (normalizer.flag(normalizer_field::escape_spaces, true)) steps.push_back(mark_spaces_step());
  if (trims) steps.emplace_back(ReplaceStep{Regex(R"((?<![ ▁])[ ▁]++\z)", source), ""});
  return pipeline;
}

}  // namespace

TokenizerDefinition define_from_sentencepiece(const ByteSource& file,
                                              const TokenizerConfig& config) {
  const std::string content = file.read_all(max_tokenizer_file_size);
  TokenizerDefinition definition(file.name());
  std::optional<ProtobufRecord> trainer;
  std::optional<ProtobufRecord> normalizer;
  for_each_protobuf_field(content, file.name(), [&](const ProtobufField& field) {
    if (field.number == model_field::pieces) {
      add_sentencepiece_token({field.bytes, file.name()}, definition);
    } else if (field.number == model_field::trainer_spec) {
      trainer.emplace(field.bytes, file.name());
    } else if (field.number == model_field::normalizer_spec) {
      normalizer.emplace(field.bytes, file.name());
    }
  });
  if (!trainer || !normalizer) {
    fail("{} is incomplete: it ends before its settings. Download it again.", file.name());
  }
  read_trainer_spec(*trainer, definition);
  definition.pipeline = read_normalizer_spec(*normalizer, config, file.name());

  apply_tokenizer_config(config, definition);
  // SentencePiece gets only what lies between the added tokens, so it never normalizes them.
  for (AddedToken& token : definition.added) {
    if (token.stage == AddedToken::Stage::normalized) token.stage = AddedToken::Stage::raw;
  }
  return definition;
}

}  // namespace caravan

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "formats/tokenizers/json_pipeline.h"
#include "formats/tokenizers/readers.h"
#include "formats/tokenizers/vocabulary_json.h"

namespace caravan {
namespace {

void read_bpe_model(const Settings& model, TokenizerDefinition& definition) {
  // The oldest files have no type.
  if (model.text("type", "BPE") != "BPE") model.refuse("type", "only BPE");
  if (!definition.merges) {
    fail(
        "{} has no merges, so it is WordPiece or WordLevel, but Caravan reads only BPE. Use a "
        "model with that.",
        model.source());
  }
  for (const std::string_view key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model.text(key, "").empty()) model.refuse(key, "only BPE that does not mark words");
  }
  definition.bpe.whole_words = model.flag("ignore_merges", false);
  definition.bpe.byte_fallback = model.flag("byte_fallback", false);
  definition.bpe.fuse_unknown = model.flag("fuse_unk", false);
  definition.bpe.unknown = definition.tokens.find(model.text("unk_token", ""));
}

}  // namespace

std::optional<TokenizerDefinition> define_from_tokenizer_json(const ByteSource& file,
                                                              const TokenizerConfig& config) {
  TokenizerDefinition definition(file.name());
  const Json document = parse_json(stream_tokenizer_json(file, definition), file.name());
  const Settings root(document, file.name());
  if (!root.has("model") || !root.find("model")->contains("vocab")) return std::nullopt;

  read_bpe_model(root.nested("model"), definition);
  definition.pipeline = read_json_pipeline(root);
  for_each_listed(root, "added_tokens", [&](const Settings& entry) {
    ListedToken listed = read_listed_token(entry);
    listed.token.id = entry.count("id");
    definition.add_token(std::move(listed.token), listed.special);
  });
  const TextPipeline& pipeline = definition.pipeline;
  TokenizerSettings& settings = definition.settings;
  const std::optional<TokenId> unknown = definition.bpe.unknown;
  if (unknown && is_special(definition.tokens.type(*unknown))) {
    definition.tokens.set_type(*unknown, TokenType::unknown);
  }
  if (pipeline.opening.size() == 1) settings.bos = pipeline.opening[0];

  apply_tokenizer_config(config, definition);
  if (!config.add_bos || config.is_generic()) settings.add_bos = !pipeline.opening.empty();
  if (!config.add_eos || config.is_generic()) settings.add_eos = !pipeline.closing.empty();
  return definition;
}

}  // namespace caravan

#include "formats/tokenizers/read_tokenizer.h"

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"
#include "formats/file_kind.h"
#include "formats/tokenizers/readers.h"

namespace caravan {
namespace {

enum class TokenizerFileKind { other, tokenizer_json, sentencepiece, tiktoken, vocab, merges };

// A model opens with its first piece, which opens with its text; both state their length.
bool starts_like_sentencepiece(std::string_view start) {
  const auto byte = [&](size_t at) { return size_t{static_cast<uint8_t>(start[at])}; };
  return start.size() > 4 && byte(0) == 0x0A && byte(2) == 0x0A && byte(3) + 2 <= byte(1) &&
         start.size() > 4 + byte(3) && (byte(4 + byte(3)) == 0x15 || byte(4 + byte(3)) == 0x18);
}

TokenizerFileKind recognise_tokenizer_file(const ByteSource& file) {
  const std::string start = file_start(file);
  if (starts_like_sentencepiece(start)) return TokenizerFileKind::sentencepiece;

  const std::string text = decode_text(start);
  const auto starts_with = [&](std::string_view pattern) {
    bool found = false;
    Regex(fmt::format(R"(\A(?:{}))", pattern), file.name())
        .for_each_match(text, [&](size_t begin, size_t /*end*/) { found = found || begin == 0; });
    return found;
  };
  if (starts_with(R"(\s*\{(?:\s*"(?:[^"\\]|\\.)*+"\s*:\s*\d+\s*,){32})")) {
    return TokenizerFileKind::vocab;
  }
  if (starts_with(R"(\s*\{\s*"(?:version|truncation|padding|added_tokens|normalizer|pre_tokenizer)"
                  R"(|post_processor|decoder|model)\")")) {
    return TokenizerFileKind::tokenizer_json;
  }
  if (starts_with(R"((?:(?:[\w+/=]{4})+ \d+\r?\n){2})")) return TokenizerFileKind::tiktoken;
  if (starts_with(R"(#version:|(?:\S+ \S+\r?\n)*Ġ\S* \S+\r?\n)")) return TokenizerFileKind::merges;
  return TokenizerFileKind::other;
}

std::optional<std::string> main_tokenizer_file(const Folder& folder) {
  const std::vector<std::string> files = folder.list();
  const auto has = [&](std::string_view name) { return std::ranges::count(files, name) > 0; };
  for (const char* name : {"tokenizer.json", "tokenizer.model", "tiktoken.model"}) {
    if (has(name)) return name;
  }
  for (const std::string& name : files) {
    if (name.ends_with(".tiktoken")) return name;
  }
  if (has("vocab.json") && has("merges.txt")) return "vocab.json";
  return std::nullopt;
}

std::optional<Tokenizer> read_tokenizer_as(TokenizerFileKind kind, const ByteSource& file,
                                           const Folder& folder) {
  if (kind == TokenizerFileKind::other) return std::nullopt;
  const TokenizerConfig config = read_tokenizer_config(folder);
  std::optional<TokenizerDefinition> definition;
  switch (kind) {
    case TokenizerFileKind::sentencepiece:
      definition = define_from_sentencepiece(file, config);
      break;
    case TokenizerFileKind::tiktoken: definition = define_from_tiktoken(file, config); break;
    case TokenizerFileKind::vocab:
      definition = define_from_vocab_and_merges(file, *folder.open("merges.txt"), config);
      break;
    case TokenizerFileKind::merges:
      definition = define_from_vocab_and_merges(*folder.open("vocab.json"), file, config);
      break;
    default: definition = define_from_tokenizer_json(file, config);
  }
  if (!definition) return std::nullopt;
  return build_tokenizer(std::move(*definition));
}

}  // namespace

bool has_tokenizer(const Folder& folder) { return main_tokenizer_file(folder).has_value(); }

Tokenizer read_tokenizer(const Folder& folder) {
  const std::optional<std::string> name = main_tokenizer_file(folder);
  if (!name) {
    fail(
        "{} has no tokenizer: it needs tokenizer.json, tokenizer.model, or vocab.json with "
        "merges.txt. Copy one from the model's repository.",
        folder.name());
  }
  const std::shared_ptr<const ByteSource> file = folder.open(*name);
  // Where the name tells the kind, its reader says best what is wrong with a damaged file.
  const TokenizerFileKind kind = *name == "tokenizer.json" ? TokenizerFileKind::tokenizer_json
                                 : *name == "vocab.json"   ? TokenizerFileKind::vocab
                                                           : recognise_tokenizer_file(*file);
  std::optional<Tokenizer> tokenizer = read_tokenizer_as(kind, *file, folder);
  if (!tokenizer) refuse_file(*file, "a tokenizer");
  return std::move(*tokenizer);
}

std::optional<Tokenizer> read_tokenizer_file(const Folder& folder, const std::string& file) {
  const std::shared_ptr<const ByteSource> source = folder.open(file);
  return read_tokenizer_as(recognise_tokenizer_file(*source), *source, folder);
}

}  // namespace caravan

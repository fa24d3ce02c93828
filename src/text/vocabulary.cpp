#include "text/vocabulary.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/error.h"
#include "base/utf8.h"
#include "text/encoding/definition.h"
#include "text/encoding/named_pre_tokenizers.h"
#include "text/encoding/spelling.h"

namespace caravan {
namespace {

// A vocabulary this small may be little more than the bytes. A larger one needs its merges.
constexpr uint32_t max_tokens_without_merges = 1024;

void check_vocabulary(const Vocabulary& vocabulary) {
  const std::string& kind = vocabulary.kind;
  if (kind != "llama" && kind != "gpt2" && kind != "gemma4" && kind != "bytes") {
    const std::string_view family = kind == "bert" ? " (WordPiece)"
                                    : kind == "t5" ? " (Unigram)"
                                                   : "";
    fail(
        "{} has a tokenizer of the kind \"{}\"{}, but Caravan reads only \"llama\" (SentencePiece "
        "BPE), \"gpt2\" (byte-level BPE) and \"gemma4\". Use a model with one of those.",
        vocabulary.source, printable(kind), family);
  }
  const auto check_length = [&](size_t length, std::string_view what) {
    if (length == 0 || length >= vocabulary.tokens.size()) return;
    fail("{} has {} tokens but only {} {}. Download it again.", vocabulary.source,
         vocabulary.tokens.size(), length, what);
  };
  check_length(vocabulary.scores.size(), "scores");
  check_length(vocabulary.types.size(), "token types");
}

// GGUF does not store which tokens swallow the white space after them.
bool swallows_space(bool is_phi3, std::string_view spelling) {
  return is_phi3 && spelling != "<unk>" && spelling != "<s>" && spelling != "<|endoftext|>";
}

bool is_named_phi3(std::string_view model_name) {
  const std::string name = ascii_lower(model_name);
  return name.find("phi-3") != std::string::npos || name.find("phi3") != std::string::npos;
}

void define_tokens(Vocabulary& vocabulary, TokenizerDefinition& definition) {
  const StringList spellings = std::move(vocabulary.tokens);  // Freed before the merges are built.
  const bool is_phi3 = vocabulary.kind == "llama" && is_named_phi3(vocabulary.model_name);
  std::string respelled;
  for (TokenId id = 0; id < spellings.size(); ++id) {
    const TokenType type = vocabulary.types.empty() ? TokenType::normal : vocabulary.types[id];
    if (type > TokenType::byte) {
      fail("{}: token {} has the type {}, but the types go from 0 to 6. Download it again.",
           vocabulary.source, id, static_cast<int>(type));
    }
    std::string_view spelling = spellings[id];
    if (vocabulary.kind == "bytes" && type == TokenType::normal) {
      respelled.clear();
      append_spelled_bytes(respelled, spelling);
      spelling = respelled;
    }
    definition.tokens.set(id, spelling, type);
    if (is_special(type) || type == TokenType::user_defined) {
      definition.added.push_back({.id = id,
                                  .content = std::string(spelling),
                                  .strip_right = swallows_space(is_phi3, spelling)});
    }
  }
}

void define_sentencepiece(Vocabulary& vocabulary, TokenizerDefinition& definition) {
  definition.pipeline.pre_tokenizers.push_back(mark_spaces_step());
  definition.pipeline.decoding.space = space_mark;
  definition.bpe.scores = std::move(vocabulary.scores);
  definition.bpe.scores.resize(definition.tokens.size());
  definition.bpe.byte_fallback = true;
  definition.bpe.fuse_unknown = true;
  definition.bpe.unknown = vocabulary.unknown;
  if (!vocabulary.unknown || *vocabulary.unknown >= definition.tokens.size()) {
    definition.bpe.unknown = 0;
  }
  if (!vocabulary.bos && definition.tokens.size() > 1) vocabulary.bos = 1;
  if (!vocabulary.eos && definition.tokens.size() > 2) vocabulary.eos = 2;
  definition.settings.add_bos = true;
}

void define_named_pre_tokenizer(const std::string& name, TokenizerDefinition& definition) {
  const NamedPreTokenizer& named = pre_tokenizer_named(name, definition.tokens.source());
  definition.pipeline.pre_tokenizer_name = name;
  definition.pipeline.pre_tokenizers = named.steps();
  definition.pipeline.decoding.spelled_bytes = !named.marks_spaces;
  definition.pipeline.decoding.space = named.marks_spaces ? space_mark : "";
  definition.bpe.byte_fallback = named.marks_spaces;
  definition.bpe.whole_words = named.whole_words;
  definition.settings.add_bos = named.add_bos;
}

void define_merge_list(Vocabulary& vocabulary, TokenizerDefinition& definition) {
  const std::string name = vocabulary.kind == "gemma4"        ? "gemma4"
                           : vocabulary.pre_tokenizer.empty() ? "default"
                                                              : vocabulary.pre_tokenizer;
  define_named_pre_tokenizer(name, definition);
  if (!vocabulary.merges.empty() || definition.tokens.size() <= max_tokens_without_merges) {
    definition.merges = SpelledMerges{.pairs = std::move(vocabulary.merges), .lenient = true};
  } else if (name != "kimi-k2") {  // Its ids are tiktoken's ranks.
    fail("{} has a BPE vocabulary but no merges. Convert the model again.", vocabulary.source);
  }
  // llama.cpp's default is Falcon's end of text. To GPT-2 that id is a comma.
  constexpr TokenId falcon_end = 11;
  if (definition.tokens.spelling(falcon_end) == "<|endoftext|>") {
    vocabulary.bos = vocabulary.bos.value_or(falcon_end);
    vocabulary.eos = vocabulary.eos.value_or(falcon_end);
  }
}

void define_raw_bytes(Vocabulary& vocabulary, TokenizerDefinition& definition) {
  definition.bpe.scores = std::move(vocabulary.scores);
  if (!vocabulary.pre_tokenizer.empty()) {
    return define_named_pre_tokenizer(vocabulary.pre_tokenizer, definition);
  }
  definition.pipeline.pre_tokenizers.emplace_back(SpellBytesStep{});
  definition.pipeline.decoding.spelled_bytes = true;
}

void define_settings(Vocabulary& vocabulary, TokenizerSettings& settings) {
  settings.bos = vocabulary.bos;
  settings.eos = vocabulary.eos;
  settings.add_bos = vocabulary.add_bos.value_or(settings.add_bos);
  settings.add_eos = vocabulary.add_eos.value_or(false);
  settings.end_tokens = std::move(vocabulary.end_tokens);
  settings.chat_template = std::move(vocabulary.chat_template);
  settings.tool_chat_template = std::move(vocabulary.tool_chat_template);
  settings.chat_stops = std::move(vocabulary.chat_stops);
}

}  // namespace

Tokenizer make_tokenizer(Vocabulary vocabulary) {
  check_vocabulary(vocabulary);
  TokenizerDefinition definition(vocabulary.source);
  define_tokens(vocabulary, definition);

  if (vocabulary.kind == "llama") {
    define_sentencepiece(vocabulary, definition);
  } else if (vocabulary.kind == "bytes") {
    define_raw_bytes(vocabulary, definition);
  } else {
    define_merge_list(vocabulary, definition);
  }
  if (vocabulary.nfc) definition.pipeline.normalizers.emplace_back(UnicodeForm::nfc);
  // llama.cpp passes over this key in a vocabulary with merges.
  if (!definition.merges && vocabulary.add_space_prefix.value_or(vocabulary.kind == "llama")) {
    definition.pipeline.normalizers.emplace_back(PrefixStep{" "});
    definition.pipeline.decoding.dropped_spaces = 1;
  }
  define_settings(vocabulary, definition.settings);
  return build_tokenizer(std::move(definition));
}

}  // namespace caravan

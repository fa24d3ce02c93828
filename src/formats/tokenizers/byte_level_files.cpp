// tiktoken ranks, and vocab.json with merges.txt. Neither says how to cut text into words.

#include <algorithm>
#include <charconv>
#include <map>

#include "base/error.h"
#include "base/utf8.h"
#include "formats/tokenizers/base64.h"
#include "formats/tokenizers/readers.h"
#include "formats/tokenizers/size_limits.h"
#include "formats/tokenizers/vocabulary_json.h"
#include "text/encoding/named_pre_tokenizers.h"
#include "text/encoding/spelling.h"

namespace caravan {
namespace {

constexpr uint32_t qwen_token_count = 151643;

// A vocabulary that is known by its number of ranks.
struct KnownRanks {
  uint32_t count;
  std::string_view pre_tokenizer;
  bool add_bos = false;
  std::map<TokenId, std::string_view> special_tokens;  // For a file that comes without a config.
};

const KnownRanks& recognise_ranks(uint32_t count) {
  static const std::vector<KnownRanks> known = {
      {128000,
       "llama-bpe",
       true,
       {{128000, "<|begin_of_text|>"},
        {128001, "<|end_of_text|>"},
        {128004, "<|finetune_right_pad_id|>"},
        {128006, "<|start_header_id|>"},
        {128007, "<|end_header_id|>"},
        {128008, "<|eom_id|>"},
        {128009, "<|eot_id|>"},
        {128010, "<|python_tag|>"}}},
      {qwen_token_count,
       "qwen2",
       false,
       {{151643, "<|endoftext|>"}, {151644, "<|im_start|>"}, {151645, "<|im_end|>"}}},
      {199998,
       "gpt-4o",
       false,
       {{199998, "<|startoftext|>"},
        {199999, "<|endoftext|>"},
        {200002, "<|return|>"},
        {200003, "<|constrain|>"},
        {200005, "<|channel|>"},
        {200006, "<|start|>"},
        {200007, "<|end|>"},
        {200008, "<|message|>"},
        {200012, "<|call|>"}}},
      {200000, "llama4", true, {{200000, "<|begin_of_text|>"}, {200001, "<|end_of_text|>"}}},
      {163584, "kimi-k2", false, {{163584, "[BOS]"}, {163585, "[EOS]"}}},
      {100256, "llama-bpe", false, {{100257, "<|endoftext|>"}}},  // cl100k_base
      {50256, "gpt-2", false, {{50256, "<|endoftext|>"}}},        // r50k_base
      {50280, "gpt-2", false, {{50256, "<|endoftext|>"}}},        // p50k_base
  };
  // Transformers takes Llama 3's pattern for any ranks.
  static const KnownRanks other = {0, "llama-bpe"};
  const auto found = std::find_if(known.begin(), known.end(),
                                  [&](const KnownRanks& each) { return each.count == count; });
  return found != known.end() ? *found : other;
}

// Visits the lines that are not blank, with their numbers. Tokens are spelled without white space,
// so any at a line's end is an editor's.
void for_each_file_line(const ByteSource& file, FunctionRef<void(std::string_view, size_t)> visit) {
  const std::string text = file.read_text(max_tokenizer_file_size);
  std::string_view rest = text;
  for (size_t number = 1; !rest.empty(); ++number) {
    const auto is_line_end = [](char letter) { return letter == '\n' || letter == '\r'; };
    std::string_view line(rest.begin(), std::ranges::find_if(rest, is_line_end));
    rest.remove_prefix(line.size());
    if (!rest.empty()) rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
    while (line.ends_with(' ') || line.ends_with('\t')) line.remove_suffix(1);
    if (!line.empty()) visit(line, number);
  }
}

void add_ranked_token(std::string_view line, size_t number, TokenTable& tokens) {
  const std::string_view encoded = line.substr(0, line.find(' '));
  const std::string_view digits = line.substr(std::min(line.size(), encoded.size() + 1));
  const std::optional<std::string> bytes = decode_base64(encoded);
  TokenId rank = 0;
  const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), rank);
  if (!bytes || parsed.ec != std::errc() || parsed.ptr != digits.data() + digits.size() ||
      tokens.type(rank) != TokenType::unused) {
    fail("{}: line {} is \"{}\", not a token in base64 and a rank of its own. Download it again.",
         tokens.source(), number, printable(line));
  }
  std::string spelling;
  append_spelled_bytes(spelling, *bytes);
  tokens.set(rank, spelling, TokenType::normal);
}

// The file has no count of its own, but the added tokens follow the ranks after at most one gap.
void check_ranks_complete(uint32_t count, const TokenizerConfig& config,
                          const std::string& source) {
  TokenId first_added = config.numbered.empty() ? count : max_token_count;
  for (const ListedToken& listed : config.numbered)
    first_added = std::min(first_added, listed.token.id);
  if (first_added <= count + 1) return;
  fail("{} is incomplete: it has {} tokens, but the added ones start at {}. Download it again.",
       source, count, first_added);
}

// Nor has merges.txt, but nearly every token beyond the 256 bytes is the result of a merge.
void check_merges_complete(const TokenTable& tokens, uint32_t merges, const std::string& source) {
  uint32_t ordinary = 0;
  for (TokenId id = 0; id < tokens.size(); ++id) {
    if (tokens.type(id) == TokenType::normal) ++ordinary;
  }
  if (ordinary <= 256 + 2 * merges) return;
  fail("{} is incomplete: it has {} merges for {} tokens. Download it again.", source, merges,
       ordinary);
}

void use_byte_level_steps(std::string_view pre_tokenizer, TokenizerDefinition& definition) {
  TextPipeline& pipeline = definition.pipeline;
  pipeline.pre_tokenizers = pre_tokenizer_named(pre_tokenizer, definition.tokens.source()).steps();
  pipeline.decoding.spelled_bytes = true;
  if (pre_tokenizer == "qwen2") pipeline.normalizers.emplace_back(UnicodeForm::nfc);
}

// The config's class says what tokenizer.json would have said.
void use_steps_of_class(const TokenizerConfig& config, TokenizerDefinition& definition) {
  const std::string& name = config.tokenizer_class;
  const bool unnamed = name.empty() || config.is_generic();
  if (name == "Qwen2Tokenizer" || (unnamed && definition.tokens.size() == qwen_token_count)) {
    return use_byte_level_steps("qwen2", definition);
  }
  if (!unnamed && name != "GPT2Tokenizer" && name != "GPTNeoXTokenizer" &&
      name != "CodeGenTokenizer") {
    fail(
        "{} belongs to a {}, but Caravan knows how to cut text only for GPT2Tokenizer, "
        "GPTNeoXTokenizer, CodeGenTokenizer and Qwen2Tokenizer. Add the model's tokenizer.json.",
        definition.tokens.source(), printable(name));
  }
  use_byte_level_steps("gpt-2", definition);
  TextPipeline& pipeline = definition.pipeline;
  if (name == "GPTNeoXTokenizer") pipeline.normalizers.emplace_back(UnicodeForm::nfc);
  if (config.add_prefix_space.value_or(false)) {
    pipeline.pre_tokenizers.emplace(pipeline.pre_tokenizers.begin(),
                                    PrefixStep{.prefix = " ", .unless_present = true});
  }
}

}  // namespace

TokenizerDefinition define_from_tiktoken(const ByteSource& file, const TokenizerConfig& config) {
  TokenizerDefinition definition(file.name());
  uint32_t count = 0;
  for_each_file_line(file, [&](std::string_view line, size_t number) {
    add_ranked_token(line, number, definition.tokens);
    ++count;
  });
  check_ranks_complete(count, config, file.name());
  const KnownRanks& known = recognise_ranks(count);
  use_byte_level_steps(known.pre_tokenizer, definition);
  definition.bpe.whole_words = true;
  definition.settings.add_bos = known.add_bos;
  if (config.numbered.empty()) {
    for (const auto& [id, spelling] : known.special_tokens) {
      definition.add_token({id, std::string(spelling)}, true);
    }
  }
  apply_tokenizer_config(config, definition);
  return definition;
}

TokenizerDefinition define_from_vocab_and_merges(const ByteSource& vocab, const ByteSource& merges,
                                                 const TokenizerConfig& config) {
  TokenizerDefinition definition(vocab.name());
  stream_vocab_json(vocab, definition);
  StringList& pairs = definition.merges.emplace().pairs;
  for_each_file_line(merges, [&](std::string_view line, size_t /*number*/) {
    if (!line.starts_with("#version")) add_merge(line, merges.name(), pairs);
  });
  use_steps_of_class(config, definition);
  // Each of those classes has this special token without being told.
  if (const std::optional<TokenId> end = definition.tokens.find("<|endoftext|>")) {
    definition.add_token({*end, "<|endoftext|>"}, true);
  }
  apply_tokenizer_config(config, definition);
  check_merges_complete(definition.tokens, pairs.size(), merges.name());
  return definition;
}

}  // namespace caravan

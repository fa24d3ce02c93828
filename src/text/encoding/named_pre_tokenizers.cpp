#include "text/encoding/named_pre_tokenizers.h"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>

#include "base/error.h"
#include "base/utf8.h"

namespace caravan {
namespace {

namespace word_patterns {

// The parts that most patterns are made of.
constexpr auto contraction = R"((?i:'s|'t|'re|'ve|'m|'ll|'d))";
constexpr auto word = R"([^\r\n\p{L}\p{N}]?\p{L}+)";
constexpr auto digit = R"(\p{N})";
constexpr auto digits = R"(\p{N}+)";
constexpr auto three_digits = R"(\p{N}{1,3})";
constexpr auto symbols = R"( ?[^\s\p{L}\p{N}]+[\r\n]*)";
constexpr auto symbols_and_slashes = R"( ?[^\s\p{L}\p{N}]+[\r\n/]*)";
constexpr auto line_ends = R"(\s*[\r\n]+)";
constexpr auto spaces = R"(\s+(?!\S)|\s+)";
constexpr auto capital = R"(\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M})";
constexpr auto small = R"(\p{Ll}\p{Lm}\p{Lo}\p{M})";
constexpr auto han_and_kana = R"([\u4E00-\u9FA5\u3040-\u30FF]+)";
constexpr auto deepseek_asian = R"([\u0800-\u9FA5\uAC00-\uD7FF]+)";
constexpr auto deepseek_word = R"([!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+)";
constexpr auto deepseek_symbols = R"( ?[\p{P}\p{S}]+[\r\n]*)";
constexpr auto bloom_word = R"( ?[^(\s|.,!?\u2026\u3002\uFF0C\u3001\u0964\u06D4\u060C)]+)";
// In threes from the right. Only a number's first digits look ahead, which keeps the time linear.
constexpr auto thousands = R"((?<!\p{N})\p{N}{1,2}(?=(?:\p{N}{3})*+(?!\p{N}))|\p{N}{3})";

// The letters that have case, as Unicode 13 had them.
constexpr auto deepseek_cased_word =
    R"(\s?[A-Za-z\u00B5\u00C0-\u00D6\u00D8-\u00F6\u00F8-\u01BA\u01BC-\u01BF\u01C4-\u0293)"
    R"(\u0295-\u02AF\u0370-\u0373\u0376\u0377\u037B-\u037D\u037F\u0386\u0388-\u038A\u038C)"
    R"(\u038E-\u03A1\u03A3-\u03F5\u03F7-\u0481\u048A-\u052F\u0531-\u0556\u10A0-\u10C5)"
    R"(\u13A0-\u13F5\u13F8-\u13FD\u1C90-\u1CBA\u1CBD-\u1CBF\u1D00-\u1D2B\u1D6B-\u1D77)"
    R"(\u1D79-\u1D9A\u1E00-\u1F15\u1F18-\u1F1D\u1F20-\u1F45\u1F48-\u1F4D\u1F50-\u1F57\u1F59)"
    R"(\u1F5B\u1F5D\u1F5F-\u1F7D\u1F80-\u1FB4\u1FB6-\u1FBC\u1FBE\u1FC2-\u1FC4\u1FC6-\u1FCC)"
    R"(\u1FD0-\u1FD3\u1FD6-\u1FDB\u1FE0-\u1FEC\u1FF2-\u1FF4\u1FF6-\u1FFC\u2102\u2107)"
    R"(\u210A-\u2113\u2115\u2119-\u211D\u2124\u2126\u2128\u212A-\u212D\u212F-\u2134\u2139)"
    R"(\u213C-\u213F\u2145-\u2149\u214E\u2183\u2184\u2C00-\u2C7B\u2C7E-\u2CE4\u2CEB-\u2CEE)"
    R"(\u2CF2\u2CF3\uA640-\uA66D\uA680-\uA69B\uA722-\uA76F\uA771-\uA787\uA78B-\uA78E)"
    R"(\uAB70-\uABBF\uFB00-\uFB06\uFB13-\uFB17\uFF21-\uFF3A\uFF41-\uFF5A\x{10400}-\x{1044F})"
    R"(\x{104B0}-\x{104D3}\x{104D8}-\x{104FB}\x{10C80}-\x{10CB2}\x{10CC0}-\x{10CF2})"
    R"(\x{118A0}-\x{118DF}\x{1E900}-\x{1E943}]+)";
constexpr auto youtu_asian =
    R"([\uAC00-\uD7A3\u3131-\u318E]+|[\uFF01\u2026\u201C\u201D\u2018\u2019\u2014\uFF1A\uFF1B)"
    R"(\uFF0C\u3001-\u303F\uFE30-\uFE4F]+|[\u3105-\u312F]+|[\u4E00-\u9FA5\u3040-\u30FF]+)";
constexpr auto afmoe_asian =
    R"([\u4E00-\uD7FF\uE000-\uFAFF\u3400-\u4DBF\u3040-\u30FF\uFF65-\uFF9F\u2F00-\u2FDF)"
    R"(\u0E40-\u0EFF\u1780-\u17FF\u1000-\u109F\u1100-\u11FF]+)";
// Only where a run starts: jais-2 cuts a long one into many pieces, and each would search the rest.
constexpr auto jais_line_ends = R"((?<![^\S\r\n])\s*[\r\n]+)";
constexpr auto jais_spaces = R"((?:\s{512}|\s{256}|\s{128}|\s{64}|\s{32}|\s{16}|\s{8}|\s{4})"
                             R"(|\s{1,2})(?!\S)|\s)";

std::string either(std::initializer_list<std::string_view> alternatives) {
  return fmt::format("{}", fmt::join(alternatives, "|"));
}

// A word that ends where a capital follows a small letter, as in o200k.
std::string cased_word(bool with_contraction, std::string_view class_suffix = "") {
  const std::string ending = with_contraction ? fmt::format("{}?", contraction) : "";
  return fmt::format(R"({0}[{1}{3}]*[{2}{3}]+{4}|{0}[{1}{3}]+[{2}{3}]*{4})",
                     R"([^\r\n\p{L}\p{N}]?)", capital, small, class_suffix, ending);
}

std::string gpt4_style(std::string_view letters, std::string_view number,
                       std::string_view others = symbols) {
  return either({contraction, letters, number, others, line_ends, spaces});
}

std::string o200k_style(bool with_contraction, std::string_view number) {
  return either({cased_word(with_contraction), number, symbols_and_slashes, line_ends, spaces});
}

std::vector<NamedPreTokenizer> like_gpt2() {
  const std::string gpt2(gpt2_pattern);
  return {
      {{"gpt-2", "phi-2", "mpt", "olmo", "jais", "trillion", "granite-docling", "exaone4",
        "gigachat", "a.x-4.0", "mellum", "modern-bert", "roberta-bpe", "jina-es", "jina-de",
        "jina-v1-en", "jina-v2-es", "jina-v2-de", "jina-v2-code"},
       {gpt2}},
      {{"smollm", "starcoder", "refact", "command-r", "codeshell", "exaone", "minerva-7b",
        "mellum2"},
       {digit, gpt2}},
      {{"default"}, {R"([\p{P}$+<=>^~|]+)", gpt2, digits, "[0-9]{3}"}},
      {{"falcon"}, {R"([\p{P}$+<=>^~|`]+)", gpt2, "[0-9]{3}"}},
      {.names = {"chameleon"},
       .patterns = {"<sentinel:[0-9]+>", "IMGIMG[A-I]{1,4}Z", R"([\t\n]| {4}| {2})", digit,
                    R"([\p{P}!-/:-@\[-`{-~])", gpt2},
       .add_bos = true},
  };
}

std::vector<NamedPreTokenizer> like_gpt4() {
  const std::string llama3 = gpt4_style(word, three_digits);
  const std::string qwen2 = gpt4_style(word, digit);
  return {
      {.names = {"llama-bpe", "llama3", "llama-v3", "falcon3", "falcon-h1", "midm-2.0", "lfm2",
                 "jina-v5-nano"},
       .patterns = {llama3},
       .whole_words = true,
       .add_bos = true},
      {{"dbrx", "smaug-bpe", "chatglm-bpe"}, {llama3}},
      {.names = {"glm4", "glm5"}, .patterns = {llama3}, .whole_words = true},
      {{"qwen2", "deepseek-r1-qwen", "stablelm2", "megrez", "hunyuan", "solar-open", "grok-2",
        "kormo", "f2llmv2", "domyn-edge", "bailingmoe", "bailingmoe2", "llada-moe"},
       {qwen2}},
      {{"qwen35"},
       {gpt4_style(R"([^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+)", digit,
                   R"( ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)")}},
      {{"seed-coder"}, {gpt4_style(word, digit, R"( ?[^\s\p{L}\p{N}]+)")}},
      {{"k2-horizon"},
       {gpt4_style(R"([^\r\n\p{L}\p{N}]?[\p{L}\p{M}\u200C\u200D]+)", three_digits)}},
      {{"exaone-moe"},
       {gpt4_style(R"([^\r\n\p{L}\p{N}]?\p{L}[\p{L}\p{M}]*(?: \p{L}[\p{L}\p{M}]*)*+)", digit,
                   R"( ?[^\s\p{L}\p{N}]+[\r\n/]?)")}},
      {{"laguna"}, {R"([^\n]+|\n+)", qwen2}},
      {.names = {"minicpm5"},
       .patterns = {three_digits, gpt4_style(word, digits)},
       .whole_words = true},
      {{"jais-2"},
       {either({contraction, word, three_digits, symbols, jais_line_ends, jais_spaces})}},
      {{"ufakzeka"}, {either({word, digit, symbols, line_ends, spaces})}},
  };
}

std::vector<NamedPreTokenizer> like_o200k() {
  const std::string o200k = o200k_style(true, three_digits);
  return {
      {{"gpt-4o", "llama4", "minimax-m2", "kanana2", "talkie"}, {o200k}},
      {.names = {"inkling2", "granite-embed-multi-97m"}, .patterns = {o200k}, .whole_words = true},
      {.names = {"tekken", "pixtral"},
       .patterns = {o200k_style(false, digit)},
       .whole_words = true,
       .add_bos = true},
      {.names = {"tekken-num3"},
       .patterns = {o200k_style(false, thousands)},
       .whole_words = true,
       .add_bos = true},
      {{"kimi-k2"},
       {either({R"(\p{Han}+)", cased_word(true, R"(&&[^\p{Han}])"), three_digits, symbols,
                line_ends, spaces})}},
      {{"tiny_aya", "cohere2moe"}, {thousands, o200k}},
      {.names = {"youtu"},
       .patterns = {youtu_asian, o200k_style(true, digit)},
       .whole_words = true},
      {{"flint"},
       {three_digits, han_and_kana,
        either({cased_word(true), deepseek_symbols, line_ends, spaces})}},
  };
}

std::vector<NamedPreTokenizer> like_deepseek() {
  const std::string deepseek3 = either({deepseek_word, deepseek_symbols, line_ends, spaces});
  return {
      {{"deepseek-llm"},
       {R"([\r\n])", deepseek_cased_word,
        R"(\s?[!-/:-~\uFF01-\uFF0F\uFF1A-\uFF5E\u2018-\u201F\u3000-\u3002]+)", R"((?<!\s)\s++\z)",
        deepseek_asian, digits}},
      {{"deepseek-coder"}, {R"([\r\n])", R"(\s?\p{L}+)", R"(\s?\p{P}+)", deepseek_asian, digit}},
      {{"deepseek-v3", "hunyuan-dense", "joyai-llm", "hy_v4"},
       {three_digits, han_and_kana, deepseek3}},
      {{"spark2_5"},
       {three_digits, han_and_kana, either({deepseek_word, R"( ?[\p{P}\p{S}]+|[\r\n])", spaces}),
        digit}},
      {{"afmoe"}, {thousands, afmoe_asian, deepseek3}},
  };
}

std::vector<NamedPreTokenizer> remaining() {
  return {
      {{"bloom", "poro-chat", "gpt3-finnish"}, {bloom_word}},
      {{"viking"}, {bloom_word, digit}},
      {{"superbpe"}, {digits, thousands}},
      {{"zonos3"}, {R"(\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S))"}},
      {.names = {"gemma4", "granite-embed-multi-311m"}, .add_bos = true, .marks_spaces = true},
      {.names = {"sarvam-moe", "domyn-small"}, .marks_spaces = true},
  };
}

std::vector<NamedPreTokenizer> list_all() {
  std::vector<NamedPreTokenizer> all;
  for (const auto& group : {like_gpt2(), like_gpt4(), like_o200k(), like_deepseek(), remaining()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

}  // namespace word_patterns
}  // namespace

std::vector<TextStep> NamedPreTokenizer::steps() const {
  std::vector<TextStep> result;
  for (const std::string& pattern : patterns)
    result.emplace_back(SplitStep{Regex(pattern, std::string(names[0]))});
  result.push_back(marks_spaces ? mark_spaces_step() : SpellBytesStep{});
  return result;
}

std::span<const NamedPreTokenizer> named_pre_tokenizers() {
  static const std::vector<NamedPreTokenizer> all = word_patterns::list_all();
  return all;
}

const NamedPreTokenizer& pre_tokenizer_named(std::string_view name, const std::string& source) {
  std::vector<std::string_view> known;
  for (const NamedPreTokenizer& named : named_pre_tokenizers()) {
    if (std::count(named.names.begin(), named.names.end(), name) > 0) return named;
    known.push_back(named.names[0]);
  }
  fail(
      "{} needs the pre-tokenizer \"{}\", which Caravan does not know. It knows {} and their other "
      "names. Give the model's tokenizer.json with --tokenizer.",
      source, printable(name), fmt::join(known, ", "));
}

}  // namespace caravan

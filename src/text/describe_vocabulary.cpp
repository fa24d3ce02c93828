#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "text/encoding/named_pre_tokenizers.h"
#include "text/encoding/parts.h"
#include "text/encoding/spelling.h"
#include "text/vocabulary.h"

namespace caravan {
namespace {

[[noreturn]] void fail_to_describe(const TokenTable& tokens, std::string_view what) {
  fail("{} {}, which a GGUF file cannot express. Run the model from its own files instead.",
       tokens.source(), what);
}

// Patterns that mean the same are written in many ways, so they are compared by what they do to
// this: every three in a row of the kinds of text that patterns tell apart, and long runs of each.
std::string probe_text() {
  constexpr std::string_view samples[] = {
      "a", "B", "я", "漢", "か", "한",   "ก", "\u0331", "7",  "٣",  "'s",     "'LL",
      ".", "/", "+", "`",  "，", "🙂", " ", "\t",     "\n", "\r", "\u00A0", "\u200D"};
  std::string text;
  for (const std::string_view first : samples) {
    for (const std::string_view second : samples) {
      for (const std::string_view third : samples) text.append(first).append(second).append(third);
    }
    for (int i = 0; i < 601; ++i) text += first;
    text += "x";
  }
  return text;
}

StringList cut_probe(std::span<const TextStep> steps, std::string_view probe,
                     const std::string& source) {
  StringList pieces;
  run_text_steps(steps, {probe}, source, [&](std::string_view piece) { pieces.push_back(piece); });
  return pieces;
}

bool is_nfc_step(const TextStep& step) {
  const auto* form = std::get_if<UnicodeForm>(&step);
  return form != nullptr && *form == UnicodeForm::nfc;
}

// NFC has a key of its own.
std::vector<TextStep> steps_without_nfc(const TextPipeline& pipeline) {
  std::vector<TextStep> steps = pipeline.normalizers;
  std::erase_if(steps, is_nfc_step);
  steps.insert(steps.end(), pipeline.pre_tokenizers.begin(), pipeline.pre_tokenizers.end());
  return steps;
}

std::string name_pre_tokenizer(const Tokenizer::Parts& parts) {
  if (!parts.pipeline.pre_tokenizer_name.empty()) return parts.pipeline.pre_tokenizer_name;
  const std::string& source = parts.tokens().source();
  const std::string probe = probe_text();
  const StringList pieces = cut_probe(steps_without_nfc(parts.pipeline), probe, source);
  for (const NamedPreTokenizer& named : named_pre_tokenizers()) {
    if (named.whole_words && !parts.bpe.options().whole_words) continue;
    if (cut_probe(named.steps(), probe, source) == pieces) return std::string(named.names[0]);
  }
  fail_to_describe(parts.tokens(), "cuts text in a way that llama.cpp has no name for");
}

bool adds_space_prefix(const Tokenizer::Parts& parts) {
  const std::string probe = probe_text();
  std::string marked;
  append_replaced(marked, probe, " ", space_mark);
  const StringList pieces =
      cut_probe(steps_without_nfc(parts.pipeline), probe, parts.tokens().source());
  if (pieces == StringList{marked}) return false;
  if (pieces == StringList{std::string(space_mark) + marked}) return true;
  fail_to_describe(parts.tokens(), "does more to text than mark its spaces");
}

// Where scores rule, every way to cut a token in two is a merge.
std::vector<MergeList::Merge> merges_from_scores(const Bpe& bpe) {
  const TokenTable& tokens = bpe.tokens();
  std::vector<MergeList::Merge> merges;
  for (TokenId token = 0; token < tokens.size(); ++token) {
    if (tokens.type(token) != TokenType::normal) continue;
    const std::string_view spelling = tokens.spelling(token);
    for (size_t cut = 1; cut < spelling.size(); ++cut) {
      const std::optional<TokenId> left = tokens.find(spelling.substr(0, cut));
      const std::optional<TokenId> right = left ? tokens.find(spelling.substr(cut)) : std::nullopt;
      if (right) merges.push_back({*left, *right, token});
    }
  }
  const auto order = [&](const MergeList::Merge& merge) {
    return std::tuple(bpe.rank_by_score(merge.result), merge.left, merge.right);
  };
  std::sort(merges.begin(), merges.end(), [&](auto a, auto b) { return order(a) < order(b); });
  return merges;
}

StringList spell_merges(std::span<const MergeList::Merge> merges, const TokenTable& tokens) {
  StringList spelled;
  for (const MergeList::Merge& merge : merges) {
    spelled.push_back(
        fmt::format("{} {}", tokens.spelling(merge.left), tokens.spelling(merge.right)));
  }
  return spelled;
}

// A token scores by the first merge that makes it.
std::vector<float> scores_from_merges(std::span<const MergeList::Merge> merges, uint32_t count) {
  std::vector<float> scores(count, -static_cast<float>(merges.size()));
  for (size_t rank = merges.size(); rank-- > 0;) {
    scores[merges[rank].result] = -static_cast<float>(rank);
  }
  return scores;
}

void describe_tokens(const Tokenizer& tokenizer, Vocabulary& vocabulary) {
  const TokenTable& tokens = tokenizer.parts().tokens();
  for (TokenId id = 0; id < tokens.size(); ++id) {
    TokenType type = tokens.type(id);
    std::string spelling = tokenizer.spelling(id);
    if (tokens.find(spelling) != id) {  // llama.cpp needs a spelling of its own for every id.
      type = TokenType::unused;
      spelling = fmt::format("[PAD{}]", id);
    } else if (type == TokenType::user_defined) {  // It looks for these in the raw text.
      std::string plain;
      append_replaced(plain, spelling, tokenizer.parts().pipeline.decoding.space, " ");
      if (!tokens.find(plain)) spelling = plain;
    }
    vocabulary.tokens.push_back(spelling);
    vocabulary.types.push_back(type);
  }
}

void describe_settings(const Tokenizer& tokenizer, Vocabulary& vocabulary) {
  const TokenizerSettings& settings = tokenizer.settings();
  const auto single = [&](bool added, const std::vector<TokenId>& listed,
                          std::optional<TokenId> named) {
    if (!added || listed.empty()) return named;
    if (listed.size() == 1) return std::optional(listed[0]);
    fail_to_describe(tokenizer.parts().tokens(), "puts several tokens at one end of every text");
  };
  vocabulary.bos = single(settings.add_bos, tokenizer.parts().pipeline.opening, settings.bos);
  vocabulary.eos = single(settings.add_eos, tokenizer.parts().pipeline.closing, settings.eos);
  vocabulary.unknown = tokenizer.parts().bpe.options().unknown;
  vocabulary.end_tokens = settings.end_tokens;
  std::erase(vocabulary.end_tokens, vocabulary.eos);
  vocabulary.add_bos = settings.add_bos;
  vocabulary.add_eos = settings.add_eos;
  vocabulary.chat_template = settings.chat_template;
  vocabulary.tool_chat_template = settings.tool_chat_template;
  vocabulary.chat_stops = settings.chat_stops;
}

// Whether these are Phi-3's special tokens, which llama.cpp lets swallow white space by that name.
bool swallows_space_like_phi3(const Tokenizer& tokenizer) {
  const std::vector<std::string_view> needed = {"<unk>", "<s>", "</s>", "<|endoftext|>",
                                                "<|user|>"};
  return std::all_of(needed.begin(), needed.end(),
                     [&](auto each) { return tokenizer.find(each); }) &&
         tokenizer.encode("<|user|>\n") == tokenizer.encode("<|user|>");
}

}  // namespace

Vocabulary describe_vocabulary(const Tokenizer& tokenizer) {
  const Tokenizer::Parts& parts = tokenizer.parts();
  const std::optional<MergeList>& list = parts.bpe.merge_list();
  Vocabulary vocabulary{.source = parts.tokens().source()};
  if (parts.pipeline.decoding.spelled_bytes || !parts.pipeline.pre_tokenizer_name.empty()) {
    vocabulary.kind = "gpt2";
    vocabulary.pre_tokenizer = name_pre_tokenizer(parts);
    vocabulary.add_space_prefix = false;
    vocabulary.merges = list ? spell_merges(list->merges(), parts.tokens())
                             : spell_merges(merges_from_scores(parts.bpe), parts.tokens());
  } else {
    vocabulary.kind = "llama";
    vocabulary.add_space_prefix = adds_space_prefix(parts);
    vocabulary.scores =
        list ? scores_from_merges(list->merges(), tokenizer.size()) : parts.bpe.options().scores;
    if (swallows_space_like_phi3(tokenizer)) vocabulary.model_name = "Phi-3";
  }
  vocabulary.nfc = std::ranges::any_of(parts.pipeline.normalizers, is_nfc_step);
  describe_tokens(tokenizer, vocabulary);
  describe_settings(tokenizer, vocabulary);
  return vocabulary;
}

}  // namespace caravan

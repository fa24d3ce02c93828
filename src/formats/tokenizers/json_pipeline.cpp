#include "formats/tokenizers/json_pipeline.h"

#include <nlohmann/json.hpp>

#include <map>

#include "base/error.h"
#include "formats/tokenizers/base64.h"
#include "text/encoding/named_pre_tokenizers.h"
#include "text/encoding/spelling.h"

namespace caravan {
namespace {

using SplitBehavior = SplitStep::Behavior;

// Visits the part at `key`, or if it is a Sequence the parts in its `list`.
void for_each_part(const Settings& root, std::string_view key, std::string_view list,
                   FunctionRef<void(const Settings&)> visit) {
  size_t count = 0;
  const auto flatten = [&](const auto& self, const Settings& part) -> void {
    if (part.text("type") == "Sequence") {
      return for_each_listed(part, list, [&](const Settings& inner) { self(self, inner); });
    }
    if (++count > max_text_steps) root.reject(key, fmt::format("at most {} steps", max_text_steps));
    visit(part);
  };
  if (root.has(key)) flatten(flatten, root.nested(key));
}

Regex read_step_pattern(const Settings& step) {
  const Settings pattern = step.nested("pattern");
  if (pattern.has("Regex")) return {pattern.text("Regex"), step.source()};
  return Regex::literal(pattern.text("String"), step.source());
}

SplitBehavior read_split_behavior(const Settings& step) {
  const std::string name = step.text("behavior", "Isolated");
  if (name == "Isolated") return SplitBehavior::isolated;
  if (name == "Removed") return SplitBehavior::removed;
  if (name == "MergedWithPrevious") return SplitBehavior::merged_with_previous;
  if (name == "MergedWithNext") return SplitBehavior::merged_with_next;
  if (name == "Contiguous") return SplitBehavior::contiguous;
  step.refuse("behavior", "Isolated, Removed, MergedWithPrevious, MergedWithNext and Contiguous");
}

void add_json_normalizer(const Settings& step, std::vector<TextStep>& steps) {
  static const std::map<std::string, UnicodeForm> forms = {{"NFC", UnicodeForm::nfc},
                                                           {"NFD", UnicodeForm::nfd},
                                                           {"NFKC", UnicodeForm::nfkc},
                                                           {"NFKD", UnicodeForm::nfkd}};
  const auto remove = [&](std::string_view pattern) {
    steps.emplace_back(ReplaceStep{Regex(pattern, step.source()), ""});
  };
  const std::string type = step.text("type");
  if (forms.contains(type)) {
    steps.emplace_back(forms.at(type));
  } else if (type == "Prepend") {
    steps.emplace_back(PrefixStep{step.text("prepend")});
  } else if (type == "Replace") {
    steps.emplace_back(ReplaceStep{read_step_pattern(step), step.text("content")});
  } else if (type == "Lowercase") {
    steps.emplace_back(LowercaseStep{});
  } else if (type == "Strip") {
    if (step.flag("strip_left", true)) remove(R"(\A\s+)");
    if (step.flag("strip_right", true)) remove(R"((?<!\s)\s++\z)");
  } else if (type == "StripAccents") {
    remove(R"(\p{M}+)");
  } else if (type == "ByteLevel") {
    steps.emplace_back(SpellBytesStep{});
  } else if (type == "Precompiled") {
    const auto rules = decode_base64(step.text("precompiled_charsmap", ""));
    if (!rules) step.reject("precompiled_charsmap", "base64");
    if (!rules->empty()) steps.emplace_back(CharacterMap(*rules, step.source()));
  } else {
    step.refuse("type",
                "the normalizers NFC, NFD, NFKC, NFKD, Prepend, Replace, Lowercase, Strip, "
                "StripAccents, ByteLevel and Precompiled");
  }
}

// Older files have only `add_prefix_space`.
std::string read_prepend_scheme(const Settings& metaspace) {
  if (!metaspace.flag("add_prefix_space", true)) return "never";
  std::string scheme = metaspace.text("prepend_scheme", "always");
  if (scheme != "always" && scheme != "first" && scheme != "never") {
    metaspace.refuse("prepend_scheme", "always, first and never");
  }
  return scheme;
}

void add_metaspace(const Settings& step, std::vector<TextStep>& steps) {
  const std::string mark = step.text("replacement", space_mark);
  const std::string scheme = read_prepend_scheme(step);
  steps.emplace_back(ReplaceStep{Regex(" ", step.source()), mark});
  if (scheme != "never") {
    steps.emplace_back(
        PrefixStep{.prefix = mark, .only_at_start = scheme == "first", .unless_present = true});
  }
  if (step.flag("split", true)) {
    steps.emplace_back(
        SplitStep{Regex::literal(mark, step.source()), SplitBehavior::merged_with_next});
  }
}

void add_json_pre_tokenizer(const Settings& step, std::vector<TextStep>& steps) {
  const auto split = [&](std::string_view pattern, SplitBehavior behavior, bool invert = false) {
    steps.emplace_back(SplitStep{Regex(pattern, step.source()), behavior, invert});
  };
  const std::string type = step.text("type");
  if (type == "Split") {
    steps.emplace_back(
        SplitStep{read_step_pattern(step), read_split_behavior(step), step.flag("invert", false)});
  } else if (type == "ByteLevel") {
    if (step.flag("add_prefix_space", true)) {
      steps.emplace_back(PrefixStep{.prefix = " ", .unless_present = true});
    }
    if (step.flag("use_regex", true)) split(gpt2_pattern, SplitBehavior::isolated);
    steps.emplace_back(SpellBytesStep{});
  } else if (type == "Metaspace") {
    add_metaspace(step, steps);
  } else if (type == "Digits") {
    split(step.flag("individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)",
          SplitBehavior::isolated);
  } else if (type == "Punctuation") {
    split(R"([\p{P}!-/:-@\[-`{-~])", read_split_behavior(step));
  } else if (type == "Whitespace") {
    split(R"([\w\u200C\u200D]+|[^\w\u200C\u200D\s]+)", SplitBehavior::removed, true);
  } else if (type == "WhitespaceSplit") {
    split(R"(\s+)", SplitBehavior::removed);
  } else if (type == "CharDelimiterSplit") {
    steps.emplace_back(
        SplitStep{Regex::literal(step.text("delimiter"), step.source()), SplitBehavior::removed});
  } else {
    step.refuse("type",
                "the pre-tokenizers Split, ByteLevel, Metaspace, Digits, Punctuation, "
                "Whitespace, WhitespaceSplit and CharDelimiterSplit");
  }
}

void append_listed_ids(const Settings& parent, std::string_view key, std::vector<TokenId>& ids) {
  const Json* list = parent.find(key);
  if (list == nullptr || !list->is_array()) parent.reject(key, "a list");
  for (const Json& item : *list) {
    if (item.is_string()) continue;  // `["<s>", 0]` has the spelling beside the id.
    if (!item.is_number_unsigned() || item >= max_token_count) parent.reject(key, "token ids");
    ids.push_back(item.get<TokenId>());
  }
  if (ids.size() > max_text_steps)
    parent.reject(key, fmt::format("at most {} ids", max_text_steps));
}

void add_json_post_processor(const Settings& step, TextPipeline& pipeline) {
  const std::string type = step.text("type");
  if (type == "TemplateProcessing") {
    std::vector<TokenId>* side = &pipeline.opening;
    for_each_listed(step, "single", [&](const Settings& item) {
      if (item.has("Sequence")) {
        side = &pipeline.closing;
      } else {
        const std::string name = item.nested("SpecialToken").text("id");
        append_listed_ids(step.nested("special_tokens").nested(name), "ids", *side);
      }
    });
  } else if (type == "RobertaProcessing" || type == "BertProcessing") {
    append_listed_ids(step, "cls", pipeline.opening);
    append_listed_ids(step, "sep", pipeline.closing);
  } else if (type != "ByteLevel") {  // That one only adjusts offsets.
    step.refuse("type",
                "the post-processors TemplateProcessing, ByteLevel, RobertaProcessing and "
                "BertProcessing");
  }
}

void add_json_decoder(const Settings& step, Decoding& decoding) {
  const std::string type = step.text("type");
  if (type == "ByteLevel") {
    decoding.spelled_bytes = true;
  } else if (type == "ByteFallback") {
    decoding.byte_tokens = true;
  } else if (type == "Metaspace") {
    decoding.space = step.text("replacement", space_mark);
    decoding.dropped_spaces = read_prepend_scheme(step) == "never" ? 0 : 1;
  } else if (type == "Replace") {
    if (step.text("content") != " ") step.refuse("content", "a decoder that puts in spaces");
    decoding.space = step.nested("pattern").text("String");
  } else if (type == "Strip") {
    if (step.text("content") != " ") step.refuse("content", "a decoder that strips spaces");
    if (step.count("stop", 0) != 0) step.refuse("stop", "a decoder that strips only the start");
    decoding.dropped_spaces = step.count("start", 0);
  } else if (type != "Fuse") {
    step.refuse("type", "the decoders ByteLevel, ByteFallback, Metaspace, Replace, Fuse and Strip");
  }
}

}  // namespace

TextPipeline read_json_pipeline(const Settings& root) {
  TextPipeline pipeline;
  for_each_part(root, "normalizer", "normalizers",
                [&](const Settings& step) { add_json_normalizer(step, pipeline.normalizers); });
  for_each_part(root, "pre_tokenizer", "pretokenizers", [&](const Settings& step) {
    add_json_pre_tokenizer(step, pipeline.pre_tokenizers);
  });
  for_each_part(root, "post_processor", "processors",
                [&](const Settings& step) { add_json_post_processor(step, pipeline); });
  for_each_part(root, "decoder", "decoders",
                [&](const Settings& step) { add_json_decoder(step, pipeline.decoding); });
  if (!root.has("decoder")) pipeline.decoding = {.separated = true, .dropped_spaces = 1};
  return pipeline;
}

void for_each_listed(const Settings& parent, std::string_view key,
                     FunctionRef<void(const Settings&)> visit) {
  const Json* list = parent.find(key);
  if (list == nullptr) return;
  if (!list->is_array()) parent.reject(key, "a list of objects");
  for (size_t i = 0; i < list->size(); ++i) {
    if (!(*list)[i].is_object()) parent.reject(key, "a list of objects");
    visit({(*list)[i], parent.source(), fmt::format("{}[{}].", key, i)});
  }
}

}  // namespace caravan

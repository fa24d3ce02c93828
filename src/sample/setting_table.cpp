#include "sample/setting_table.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "base/ascii.h"
#include "base/error.h"
#include "base/split.h"
#include "sample/given_setting.h"

namespace caravan {
namespace {

using S = SamplerSettings;

constexpr size_t max_listed_texts = 256;
constexpr size_t max_listed_text_bytes = 256;

bool list_has(std::string_view list, std::string_view name) {
  return std::ranges::count(split(list, ","), name) > 0;
}

template <auto member, int least, int most>
void set_real(S& settings, const GivenSetting& given) {
  settings.*member = given.number<float>(least, most);
}

template <auto member, int most = INT32_MAX>
void set_count(S& settings, const GivenSetting& given) {
  settings.*member = given.number<int32_t>(0, most);
}

template <auto member>
void set_window(S& settings, const GivenSetting& given) {
  settings.*member = static_cast<uint32_t>(given.number<int32_t>(-1, INT32_MAX));
}

template <auto member>
void set_truth(S& settings, const GivenSetting& given) {
  settings.*member = given.truth();
}

template <auto member>
void add_tokens(S& settings, const GivenSetting& given) {
  for (const Json& id : given.items(", ")) (settings.*member).push_back(given.part(id).token());
}

// Typed text adds one; a list replaces all.
template <auto member>
void add_texts(S& settings, const GivenSetting& given) {
  std::vector<std::string>& texts = settings.*member;
  if (!given.is_typed || given.value == "none") texts.clear();
  if (given.is_typed && given.value == "none") return;
  for (const Json& text : given.items("")) {
    texts.push_back(given.part(text).text());
    if (texts.size() > max_listed_texts || texts.back().size() > max_listed_text_bytes) {
      given.refuse(fmt::format("at most {} texts of at most {} bytes", max_listed_texts,
                               max_listed_text_bytes));
    }
  }
}

void set_top_k(S& settings, const GivenSetting& given) {
  settings.top_k = std::max(given.number<int32_t>(-1, INT32_MAX), 0);
}

// −1 leaves the random seed that the caller chose.
void set_seed(S& settings, const GivenSetting& given) {
  if (given.value.is_number_integer() && !given.value.is_number_unsigned()) {
    if (given.value != -1) settings.seed = given.value.get<uint64_t>();
  } else if (given.value != "-1") {
    settings.seed = given.number<uint64_t>(0, UINT64_MAX);
  }
}

void set_repeat_penalty(S& settings, const GivenSetting& given) {
  settings.repeat_penalty = given.number<float>(0.001F, 1000);
}

// Aphrodite's 0 is everything.
void set_dry_range(S& settings, const GivenSetting& given) {
  set_count<&S::dry_window>(settings, given);
  if (settings.dry_window == 0) settings.dry_window = S::whole_context;
}

void add_biases(S& settings, const GivenSetting& given) {
  const auto add = [&](const Json& id, const Json& bias) {
    const bool is_ban = bias == false || bias == "-inf" || bias == "-INF" || bias == "-Infinity";
    settings.biases.push_back(
        {given.part(id).token(), is_ban ? -HUGE_VALF : given.part(bias).number<float>(-1e9, 1e9)});
  };
  if (given.value.is_object()) {
    for (const auto& [id, bias] : given.value.get_ref<const Json::object_t&>()) add(id, bias);
    return;
  }
  for (const Json& item : given.items(",")) {
    const std::string text = item.is_string() ? given.part(item).text() : "";
    if (item.is_array() && item.size() == 2) {
      add(item[0], item[1]);
    } else if (const size_t sign = text.find_first_of("+-"); sign != std::string::npos) {
      add(text.substr(0, sign), text.substr(sign));
    } else {
      given.refuse("token ids with their biases, as in 15043+1 or {\"15043\": 1}");
    }
  }
}

// In the order of SamplerStage: llama.cpp's letter, ours, and the others' names.
constexpr std::array<std::string_view, 14> stage_names{"e,penalties",
                                                       "d,dry",
                                                       "s,top_n_sigma,nsigma,top_nsigma",
                                                       "k,top_k,top_p_top_k",
                                                       "f,tfs,tfs_z",
                                                       "y,typ_p,typical,typical_p,typ",
                                                       "p,top_p,nucleus,top_p_top_k",
                                                       "m,min_p",
                                                       "top_a",
                                                       "eta_cutoff",
                                                       "epsilon_cutoff",
                                                       "x,xtc",
                                                       "smoothing,quadratic",
                                                       "t,temperature,temp"};

void add_stage(S& settings, const GivenSetting& given, std::string_view spelled) {
  std::string name = ascii_lower(spelled);
  std::ranges::replace(name, '-', '_');
  // These have fixed places.
  if (list_has("a,adaptive_p,no_repeat_ngram", name)) return;
  const size_t before = settings.order.size();
  for (size_t stage = 0; stage < stage_names.size(); ++stage) {
    if (list_has(stage_names[stage], name))
      settings.order.push_back(static_cast<SamplerStage>(stage));
  }
  if (settings.order.size() == before || settings.order.size() > 2 * stage_names.size()) {
    given.refuse(
        "up to 28 of penalties, dry, top_n_sigma, top_k, tfs, typ_p, top_p, min_p, top_a, "
        "eta_cutoff, epsilon_cutoff, xtc, smoothing and temperature, or of the letters edskfypmxt");
  }
}

bool is_stage_letters(const std::string& text) {
  // "temp" and "typ" are names.
  return text.find_first_not_of("edskfypmxta") == std::string::npos &&
         std::ranges::none_of(stage_names, [&](auto names) { return list_has(names, text); });
}

void set_order(S& settings, const GivenSetting& given) {
  settings.order.clear();
  if (given.value.is_string() && is_stage_letters(given.text())) {
    for (const char& letter : given.text()) add_stage(settings, given, {&letter, 1});
    return;
  }
  for (const Json& name : given.items(";, ")) add_stage(settings, given, given.part(name).text());
}

void constrain(S& settings, const GivenSetting& given, Grammar grammar) {
  if (settings.grammar && !given.is_typed) {
    fail_as(ErrorKind::usage,
            "{} is a second grammar, schema, pattern or list of choices. Give one.", given.name);
  }
  settings.grammar = std::move(grammar);
}

// llama.cpp's clients send an empty one for none.
void set_gbnf(S& settings, const GivenSetting& given) {
  if (!given.text().empty()) constrain(settings, given, Grammar::gbnf(given.text()));
}

void set_schema(S& settings, const GivenSetting& given) {
  constrain(settings, given,
            given.value.is_string() ? Grammar::json_schema(parse_json(given.text(), given.name))
                                    : Grammar::json_schema(given.value));
}

void set_regex(S& settings, const GivenSetting& given) {
  constrain(settings, given, Grammar::regex(given.text()));
}

void set_choices(S& settings, const GivenSetting& given) {
  std::vector<std::string> texts;
  for (const Json& text : given.items(",")) texts.push_back(given.part(text).text());
  constrain(settings, given, Grammar::choices(texts));
}

void set_structured_outputs(S& settings, const GivenSetting& given) {
  constexpr std::string_view expected =
      "an object with json, json_object, regex, choice or grammar";
  if (!given.value.is_object()) given.refuse(expected);
  for (const auto& [key, value] : given.value.get_ref<const Json::object_t&>()) {
    if (value.is_null() || (value == false && key != "json")) continue;
    if (key == "json_object") {
      constrain(settings, given, Grammar::json_object());
    } else if (!set_sampler_field(settings, "guided_" + key, value)) {
      given.refuse(expected);
    }
  }
}

struct SettingRow {
  SettingName name;
  void (*set)(S& settings, const GivenSetting& given);
};

constexpr int million = 1'000'000;

constexpr SettingRow setting_rows[] = {
    {{"temperature,temp", "--temp,--temperature", "N", "0 is greedy (default: 0.8)"},
     set_real<&S::temperature, -million, million>},
    {{"top_k", "--top-k", "N", "Keeps the N likeliest tokens; 0 keeps all (default: 40)"},
     set_top_k},
    {{"top_p", "--top-p", "N", "Keeps the likeliest tokens up to this probability (default: 0.95)"},
     set_real<&S::top_p, 0, 1>},
    {{"min_p", "--min-p", "N", "Drops tokens this unlikely beside the best (default: 0.05)"},
     set_real<&S::min_p, 0, 1>},
    {{"seed", "-s,--seed", "N", "Makes sampling repeatable (default, or -1: random)"}, set_seed},
    {{"repeat_penalty,repetition_penalty", "--repeat-penalty", "N",
      "Divides the logits of recent tokens (default: 1, off)"},
     set_repeat_penalty},
    {{"presence_penalty", "--presence-penalty", "N",
      "Is taken from a recent token's logit (default: 0)"},
     set_real<&S::presence_penalty, -million, million>},
    {{"frequency_penalty", "--frequency-penalty", "N",
      "The same, for each time that it came (default: 0)"},
     set_real<&S::frequency_penalty, -million, million>},
    {{"repeat_last_n", "--repeat-last-n", "N",
      "How many tokens are recent; -1 is all (default: 64)"},
     set_window<&S::penalty_window>},
    {{"penalize_nl", "--penalize-nl", nullptr,
      "The penalties apply to the line feed too (default)"},
     set_truth<&S::penalize_newline>},
    {{"dry_multiplier", "--dry-multiplier", "N",
      "Penalises continuing a repeated passage (default: 0, off)"},
     set_real<&S::dry_multiplier, 0, million>},
    {{"dry_base", "--dry-base", "N", "That penalty's growth for each token (default: 1.75)"},
     set_real<&S::dry_base, 0, million>},
    {{"dry_allowed_length", "--dry-allowed-length", "N",
      "The length at which it begins (default: 2)"},
     set_count<&S::dry_allowed_length>},
    {{"dry_penalty_last_n", "--dry-penalty-last-n", "N",
      "How far back it looks; -1 is all (default: 64)"},
     set_window<&S::dry_window>},
    {{"dry_range", "", "N", "The same, but 0 is all"}, set_dry_range},
    {{"dry_sequence_breakers", "--dry-sequence-breaker", "TEXT",
      "Ends a passage; may be repeated, or be none (default: \\n : \" *)"},
     add_texts<&S::dry_breakers>},
    {{"no_repeat_ngram_size", "--no-repeat-ngram-size", "N",
      "No N tokens in a row come twice (default: 0, off)"},
     set_count<&S::no_repeat_ngram>},
    {{"top_n_sigma,nsigma", "--top-n-sigma,--top-nsigma", "N",
      "Keeps logits within N standard deviations of the best (default: off)"},
     set_real<&S::top_n_sigma, -1, million>},
    {{"tfs,tfs_z", "--tfs", "N", "Tail-free sampling (default: 1, off)"},
     set_real<&S::tail_free, 0, 1>},
    {{"typical_p,typ_p", "--typical,--typical-p", "N",
      "Locally typical sampling (default: 1, off)"},
     set_real<&S::typical, 0, 1>},
    {{"top_a", "--top-a", "N",
      "Drops tokens below N times the best probability squared (default: 0)"},
     set_real<&S::top_a, 0, million>},
    {{"eta_cutoff", "--eta-cutoff", "N", "Eta sampling, in units of 0.0001 (default: 0)"},
     set_real<&S::eta_cutoff, 0, 10000>},
    {{"epsilon_cutoff", "--epsilon-cutoff", "N",
      "Drops tokens less likely than N times 0.0001 (default: 0)"},
     set_real<&S::epsilon_cutoff, 0, 10000>},
    {{"xtc_probability", "--xtc-probability", "N",
      "How often the top choices are excluded (default: 0)"},
     set_real<&S::xtc_probability, 0, 1>},
    {{"xtc_threshold", "--xtc-threshold", "N",
      "The probability that makes a top choice (default: 0.1)"},
     set_real<&S::xtc_threshold, 0, 1>},
    {{"smoothing_factor", "--smoothing-factor", "N", "Quadratic sampling (default: 0, off)"},
     set_real<&S::smoothing_factor, 0, million>},
    {{"smoothing_curve", "--smoothing-curve", "N", "Its cubic part (default: 1, none)"},
     set_real<&S::smoothing_curve, 1, 10>},
    {{"dynatemp_range", "--dynatemp-range", "N",
      "Moves the temperature by up to N with the entropy (default: 0)"},
     set_real<&S::dynatemp_range, 0, million>},
    {{"dynatemp_min", "--dynatemp-min", "N", "The lower end of that range"},
     set_real<&S::dynatemp_min, 0, million>},
    {{"dynatemp_max", "--dynatemp-max", "N", "Its upper end, in place of --dynatemp-range"},
     set_real<&S::dynatemp_max, 0, million>},
    {{"dynatemp_exponent", "--dynatemp-exp", "N", "The power of the entropy there (default: 1)"},
     set_real<&S::dynatemp_exponent, 0, million>},
    {{"mirostat,mirostat_mode", "--mirostat", "N",
      "Mirostat 1 or 2, in place of the cuts (default: 0, off)"},
     set_count<&S::mirostat, 2>},
    {{"mirostat_tau", "--mirostat-ent", "N", "Its target surprise, in bits (default: 5)"},
     set_real<&S::mirostat_tau, 0, million>},
    {{"mirostat_eta", "--mirostat-lr", "N", "Its learning rate (default: 0.1)"},
     set_real<&S::mirostat_eta, 0, million>},
    {{"adaptive_target", "--adaptive-target", "N",
      "Prefers tokens of about this probability (default: -1, off)"},
     set_real<&S::adaptive_target, -1, 1>},
    {{"adaptive_decay", "--adaptive-decay", "N",
      "How long it remembers its choices (default: 0.9)"},
     set_real<&S::adaptive_decay, 0, 1>},
    {{"skew", "--skew", "N", "Moves probability to higher ids, or lower (default: 0)"},
     set_real<&S::skew, -20, 20>},
    {{"samplers,sampler_priority", "--samplers,--sampling-seq,--sampler-seq", "LIST",
      "The stages to run, in order: \"top_k;temperature\", or kt"},
     set_order},
    {{"temperature_last", "--temperature-last", "BOOL",
      "false puts the temperature before the cuts (default: true)"},
     set_truth<&S::temperature_last>},
    {{"logit_bias", "-l,--logit-bias", "ID+N",
      "Adds to a token's logit: 15043+1, 15043-inf; may be repeated"},
     add_biases},
    {{"allowed_token_ids", "--allowed-token-ids", "IDS", "Chooses only among these"},
     add_tokens<&S::allowed>},
    {{"custom_token_bans", "--banned-token-ids", "IDS", "Never chooses these"},
     add_tokens<&S::banned>},
    {{"bad_words", "--bad-word", "TEXT", "Never finishes this word's tokens; may be repeated"},
     add_texts<&S::bad_words>},
    {{"min_tokens", "--min-tokens", "N", "The answer does not end before so many tokens"},
     set_count<&S::min_tokens>},
    {{"grammar,guided_grammar", "--grammar", "GBNF", "The answer follows this grammar"}, set_gbnf},
    {{"json_schema,guided_json", "-j,--json-schema", "JSON",
      "The answer is JSON that satisfies this schema; {} is any"},
     set_schema},
    {{"regex,guided_regex", "--regex", "PATTERN", "The answer matches this regular expression"},
     set_regex},
    {{"choice,guided_choice", "", "LIST", "The answer is one of these"}, set_choices},
    {{"structured_outputs", "", "JSON", "One of the four above"}, set_structured_outputs},
};

bool set_given(S& settings, const GivenSetting& given) {
  for (const SettingRow& row : setting_rows) {
    if (!list_has(row.name.fields, given.name) &&
        !(given.is_typed && list_has(row.name.flags, given.name)))
      continue;
    if (!given.value.is_null()) row.set(settings, given);
    return true;
  }
  return false;
}

}  // namespace

std::span<const SettingName> sampler_setting_names() {
  static const std::vector<SettingName> names = [] {
    std::vector<SettingName> all;
    for (const SettingRow& row : setting_rows) all.push_back(row.name);
    return all;
  }();
  return names;
}

bool set_sampler_setting(SamplerSettings& settings, std::string_view name, std::string_view text) {
  return set_given(settings, {name, Json(std::string(text)), true});
}

bool set_sampler_field(SamplerSettings& settings, std::string_view name, const Json& value) {
  return set_given(settings, {name, value, false});
}

}  // namespace caravan

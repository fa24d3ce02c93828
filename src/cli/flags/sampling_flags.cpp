#include "cli/flags/sampling_flags.h"

#include <nlohmann/json.hpp>

#include <array>
#include <random>
#include <utility>

#include "os/files.h"
#include "sample/grammar/limits.h"
#include "sample/setting_table.h"

namespace caravan {
namespace {

// The name that messages use: "--seed" of "-s,--seed".
std::string long_flag_name(const std::string& names) {
  const size_t start = names.find("--");
  return names.substr(start, names.find(',', start) - start);
}

void add_table_flag(Flags& flags, const SettingName& setting, SamplerSettings& sampling) {
  const std::string name = long_flag_name(setting.flags);
  const bool takes_value = setting.type != nullptr;
  flags.value(setting.flags, setting.type, setting.help,
              [&sampling, name, takes_value, is_first = true](const std::string& text) mutable {
                const bool is_breaker = name == "--dry-sequence-breaker";
                // As in llama.cpp, the first breaker replaces the usual ones.
                if (is_breaker && std::exchange(is_first, false)) sampling.dry_breakers.clear();
                const std::string value = is_breaker && text == "\\n" ? "\n" : text;
                set_sampler_setting(sampling, name, takes_value ? value : "true");
              });
}

void add_constraint_flags(Flags& flags, SamplerSettings& sampling) {
  const auto text_in = [](const std::string& path) {
    return decode_text(read_file(path, grammar::max_grammar_text));
  };
  flags.value("--grammar-file", "FILE", "The same as --grammar, from a file",
              [&sampling, text_in](const std::string& path) {
                sampling.grammar = Grammar::gbnf(text_in(path));
              });
  flags.value("--json-schema-file", "FILE", "The same as --json-schema, from a file",
              [&sampling, text_in](const std::string& path) {
                sampling.grammar = Grammar::json_schema(parse_json(text_in(path), path));
              });
  const auto choices = std::make_shared<std::vector<std::string>>();
  flags.value("--choice", "TEXT", "An answer that may be given; repeat it for each",
              [choices](const std::string& text) { choices->push_back(text); });
  flags.then([&flags, &sampling, choices] {
    const auto is_given = [&](const char* name) { return flags.given(name); };
    const std::array names{"--grammar",          "--grammar-file", "--json-schema",
                           "--json-schema-file", "--regex",        "--choice"};
    if (std::ranges::count_if(names, is_given) > 1) {
      fail_as(ErrorKind::usage,
              "give only one of --grammar, --json-schema, their files, --regex and --choice.");
    }
    if (!choices->empty()) sampling.grammar = Grammar::choices(*choices);
  });
}

}  // namespace

void add_sampling_flags(Flags& flags, GenerationRequest& request) {
  SamplerSettings& sampling = request.sampling;
  sampling.seed = std::random_device()();
  flags.value("-n,--n-predict,--max-tokens", "N",
              "New tokens at most (default: until the context is full)",
              [&request](const std::string& text) {
                const auto count = parse_number<int32_t>("-n", text, -2, INT32_MAX);
                request.max_tokens = count < 0 ? UINT32_MAX : count;
              });
  flags.toggle("--ignore-eos", "Never chooses a token that ends the answer", request.ignore_end);
  flags.value("--stop", "TEXT", "Ends the answer just before this text; may be repeated",
              [&request](const std::string& text) { request.stops.push_back(text); });
  for (const SettingName& setting : sampler_setting_names()) {
    if (*setting.flags != '\0') add_table_flag(flags, setting, sampling);
  }
  flags.toggle("--no-penalize-nl", "The penalties spare the line feed", sampling.penalize_newline,
               false);
  add_constraint_flags(flags, sampling);
}

}  // namespace caravan

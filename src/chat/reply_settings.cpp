#include "chat/reply_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/near_names.h"
#include "base/split.h"
#include "base/utf8.h"
#include "hub/spelling.h"
#include "sample/setting_table.h"

namespace caravan {
namespace {

uint32_t parse_max_tokens(std::string_view text) {
  int32_t count = 0;
  const auto result = std::from_chars(text.begin(), text.end(), count);
  if (result.ec != std::errc() || result.ptr != text.end() || count == 0 || count < -1) {
    fail_as(ErrorKind::usage, "max_tokens got \"{}\", but takes a whole number from 1, or -1.",
            printable(text));
  }
  return count < 0 ? UINT32_MAX : count;
}

[[noreturn]] void refuse_setting(std::string_view name) {
  std::string all = "max_tokens,stop";
  for (const SettingName& setting : sampler_setting_names()) all.append(",").append(setting.fields);
  const std::vector<std::string> fields = split(all, ",");
  const std::vector<std::string_view> names(fields.begin(), fields.end());
  fail_as(ErrorKind::usage, "there is no setting \"{}\".{} /set alone shows the usual ones.",
          printable(name), did_you_mean(name, names));
}

// "--Top-K" becomes "top_k".
std::string field_name(std::string_view typed) {
  std::string name =
      ascii_lower(typed.substr(std::min(typed.find_first_not_of('-'), typed.size())));
  std::ranges::replace(name, '-', '_');
  return name;
}

bool takes_free_text(std::string_view name) {
  return name.ends_with("grammar") || name.ends_with("regex") || name.ends_with("json_schema") ||
         name == "samplers";
}

void assign(ReplySettings& settings, const std::string& name, std::string_view value) {
  GenerationRequest& request = settings.request;
  if (name == "stop") {
    request.stops = split(value, ",");
  } else if (name == "max_tokens" || name == "n" || name == "n_predict") {
    request.max_tokens = parse_max_tokens(value);
  } else if (value.empty() && (name == "choice" || (takes_free_text(name) && name != "samplers"))) {
    request.sampling.grammar.reset();
  } else {
    std::string flag = "--" + name;
    std::ranges::replace(flag, '_', '-');
    if (!set_sampler_setting(request.sampling, name, value) &&
        !set_sampler_setting(request.sampling, flag, value)) {
      refuse_setting(name);
    }
    if (name == "seed") settings.seed_is_fixed = value != "-1";
  }
}

}  // namespace

ReplySettings with_assignments(ReplySettings settings, std::string_view assignments) {
  for (std::string_view rest = without_outer_space(assignments); !rest.empty();) {
    const size_t name_end = std::min(rest.find_first_of("=; \t"), rest.size());
    const std::string name = field_name(rest.substr(0, name_end));
    rest = without_outer_space(rest.substr(name_end));
    if (rest.starts_with('=')) rest.remove_prefix(1);
    const size_t end = takes_free_text(name) ? rest.size() : std::min(rest.find(';'), rest.size());
    assign(settings, name, without_outer_space(rest.substr(0, end)));
    rest = without_outer_space(rest.substr(std::min(end + 1, rest.size())));
  }
  return settings;
}

std::string describe(const ReplySettings& settings) {
  const GenerationRequest& request = settings.request;
  const SamplerSettings& sampling = request.sampling;
  return fmt::format(
      "temperature={}; top_k={}; top_p={}; min_p={}; repeat_penalty={}; presence_penalty={}; "
      "frequency_penalty={}; seed={}; max_tokens={}; stop={}",
      sampling.temperature, sampling.top_k, sampling.top_p, sampling.min_p, sampling.repeat_penalty,
      sampling.presence_penalty, sampling.frequency_penalty,
      settings.seed_is_fixed ? std::to_string(sampling.seed) : "-1",
      request.max_tokens == UINT32_MAX ? "-1" : std::to_string(request.max_tokens),
      fmt::join(request.stops, ","));
}

}  // namespace caravan

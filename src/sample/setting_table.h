#pragma once

#include <span>
#include <string_view>

#include "base/json.h"
#include "sample/settings.h"

// The one list of sampler settings behind flags, the server's fields and chat's /set. A bad value
// fails as `ErrorKind::usage`, and a bad grammar as `bad_input`.

namespace caravan {

struct SettingName {
  const char* fields;  ///< Its names in JSON and for /set, with commas between.
  const char* flags;   ///< The same on the command line; empty if it has none.
  const char* type;    ///< What the help calls its value; null if the flag takes none.
  const char* help;
};

std::span<const SettingName> sampler_setting_names();

/// Sets the field or flag `name` from text as it is typed. False if there is no such setting.
bool set_sampler_setting(SamplerSettings& settings, std::string_view name, std::string_view text);

/// The same from a request's field; null changes nothing. Call it for each field of the body: it
/// knows llama.cpp's and Aphrodite's, with `seed`, `logit_bias`, `grammar`, `json_schema`,
/// `guided_*` and `structured_outputs`, but not `response_format`, `stop` or `ignore_eos`.
bool set_sampler_field(SamplerSettings& settings, std::string_view name, const Json& value);

}  // namespace caravan

#include "hub/settings.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <initializer_list>

#include "base/error.h"
#include "base/utf8.h"
#include "hub/spelling.h"
#include "os/files.h"

namespace caravan {
namespace {

constexpr Bytes max_token_file_size = kibibytes(16);

class HubEnvironment {
 public:
  explicit HubEnvironment(FunctionRef<const char*(const char*)> lookup) : lookup_(lookup) {}

  /// The value of the first variable that has one.
  std::string text(std::initializer_list<const char*> names) const {
    for (const char* name : names) {
      const char* value = lookup_(name);
      if (value != nullptr && *value != '\0') return value;
    }
    return {};
  }

  bool flag(std::initializer_list<const char*> names) const {
    const std::string value = ascii_lower(text(names));
    return value == "1" || value == "on" || value == "yes" || value == "true";
  }

  /// Expands "~/", which a unit file or a quoted assignment leaves as it is.
  std::filesystem::path path(std::initializer_list<const char*> names) const {
    const std::string value = text(names);
    return value.starts_with("~/") ? home() / value.substr(2) : std::filesystem::path(value);
  }

  std::filesystem::path hugging_face_home() const {
    if (auto folder = path({"HF_HOME"}); !folder.empty()) return folder;
    const std::filesystem::path caches = path({"XDG_CACHE_HOME"});
    return (caches.empty() ? home() / ".cache" : caches) / "huggingface";
  }

 private:
  std::filesystem::path home() const {
    if (const std::string folder = text({"HOME"}); !folder.empty()) return folder;
    const passwd* user = ::getpwuid(::getuid());
    return user != nullptr ? user->pw_dir : "/";
  }

  FunctionRef<const char*(const char*)> lookup_;
};

std::string endpoint_setting(const HubEnvironment& environment) {
  std::string endpoint = environment.text({"HF_ENDPOINT"});
  if (endpoint.empty()) return "https://huggingface.co";
  while (endpoint.ends_with('/')) endpoint.pop_back();
  if (!endpoint.starts_with("https://") && !endpoint.starts_with("http://")) {
    fail("HF_ENDPOINT is \"{}\", but must start with https:// or http://. Correct or unset it.",
         printable(endpoint));
  }
  return endpoint;
}

std::filesystem::path cache_setting(const HubEnvironment& environment) {
  if (auto cache = environment.path({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}); !cache.empty()) {
    return cache;
  }
  const std::filesystem::path parent = environment.path({"HF_HOME", "CARAVAN_CACHE"});
  return (parent.empty() ? environment.hugging_face_home() : parent) / "hub";
}

std::string token_setting(const HubEnvironment& environment) {
  if (environment.flag({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return {};
  std::string source = "HF_TOKEN";
  std::string text = environment.text({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (text.empty()) {
    source = environment.path({"HF_TOKEN_PATH"});
    if (source.empty()) source = environment.hugging_face_home() / "token";
    if (::access(source.c_str(), R_OK) == 0) {
      text = decode_text(read_file(source, max_token_file_size));
    }
  }
  const std::string_view token = without_outer_space(text);
  if (!std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; })) {
    fail("{} holds spaces or other characters that no token has. Copy the token again.", source);
  }
  return std::string(token);
}

HubSeconds parse_timeout(std::string_view text) {
  constexpr double longest = 1e6;
  double seconds = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, seconds).ptr == end && seconds > 0) {
    return HubSeconds(std::min(seconds, longest));
  }
  fail("HF_HUB_DOWNLOAD_TIMEOUT is \"{}\", but must be a positive number of seconds.",
       printable(text));
}

}  // namespace

HubSettings read_hub_settings(FunctionRef<const char*(const char*)> lookup) {
  const HubEnvironment environment(lookup);
  HubSettings settings{.endpoint = endpoint_setting(environment),
                       .cache = cache_setting(environment),
                       .token = token_setting(environment),
                       .certificates = environment.path({"CURL_CA_BUNDLE", "SSL_CERT_FILE"}),
                       .offline = environment.flag({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})};
  if (const std::string timeout = environment.text({"HF_HUB_DOWNLOAD_TIMEOUT"}); !timeout.empty()) {
    settings.timeout = parse_timeout(timeout);
  }
  return settings;
}

}  // namespace caravan

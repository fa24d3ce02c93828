#include "server/access.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>

#include "base/ascii.h"
#include "base/utf8.h"

namespace caravan {
namespace {

std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r") + 1);
}

std::string without_port(const std::string& host) {
  return host.starts_with('[') ? host.substr(0, host.find(']') + 1)
                               : host.substr(0, host.find(':'));
}

// An address cannot be rebound, and browsers resolve localhost by themselves.
bool is_safe_host(const std::string& name) {
  in_addr address{};
  return name.empty() || name == "localhost" || name.ends_with(".localhost") ||
         name.starts_with('[') || ::inet_pton(AF_INET, name.c_str(), &address) == 1;
}

bool is_listed(const std::vector<std::string>& list, const std::string& name) {
  return std::ranges::any_of(list,
                             [&](const std::string& one) { return one == name || one == "*"; });
}

}  // namespace

std::vector<std::string> parse_api_keys(std::string_view text) {
  std::vector<std::string> keys;
  while (!text.empty()) {
    const bool comment = without_blanks(text).starts_with('#');
    const size_t end = std::min(text.find_first_of(comment ? "\r\n" : ",\r\n"), text.size());
    const std::string_view key = without_blanks(text.substr(0, end));
    if (!comment && !key.empty()) keys.emplace_back(key);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return keys;
}

Access::Access(const AccessOptions& options, bool on_loopback)
    : checks_host_(on_loopback || !options.hosts.empty()) {
  for (const std::string& key : options.keys) keys_.push_back(digest_of(key));
  for (const std::string& host : options.hosts) hosts_.push_back(without_port(ascii_lower(host)));
  for (const std::string& origin : options.origins) {
    origins_.push_back(ascii_lower(origin.substr(0, origin.find_last_not_of('/') + 1)));
  }
}

Access::KeyDigest Access::digest_of(std::string_view key) {
  KeyDigest digest{};
  ::SHA256(reinterpret_cast<const unsigned char*>(key.data()), key.size(), digest.data());
  return digest;
}

void Access::check_host(const std::string& host) const {
  const std::string name = without_port(host);
  if (!checks_host_ || is_safe_host(name) || is_listed(hosts_, name)) return;
  throw HttpError(403, fmt::format("the server does not answer to the name \"{}\". Use its "
                                   "address, or start it with --allowed-host NAME.",
                                   printable(name)));
}

void Access::check_browser(HttpCall& call) const {
  const std::string host = ascii_lower(call.head().header("host").value_or(""));
  check_host(host);
  const std::optional<std::string_view> given = call.head().header("origin");
  if (!given) return;
  const std::string origin = ascii_lower(*given);
  if (origin == "http://" + host || origin == "https://" + host) return;
  if (!is_listed(origins_, origin)) {
    throw HttpError(403, fmt::format("web pages of {} may not use this server. Start it with "
                                     "--cors-origin ORIGIN to let them.",
                                     printable(origin)));
  }
  call.add_header("Access-Control-Allow-Origin", *given);
  call.add_header("Access-Control-Expose-Headers", "Retry-After, X-Unknown-Fields");
  call.add_header("Vary", "Origin");
  if (call.head().method != "OPTIONS") return;
  call.add_header("Access-Control-Allow-Methods", "GET, POST");
  call.add_header("Access-Control-Allow-Headers",
                  call.head().header("access-control-request-headers").value_or("*"));
  call.add_header("Access-Control-Max-Age", "600");
}

bool Access::has_key(const HttpHead& head) const {
  constexpr std::string_view scheme = "bearer ";
  const std::string_view authorization = head.header("authorization").value_or("");
  const bool is_bearer = ascii_lower(authorization.substr(0, scheme.size())) == scheme;
  bool known = keys_.empty();
  for (const std::string_view offered : {is_bearer ? authorization.substr(scheme.size()) : "",
                                         head.header("x-api-key").value_or("")}) {
    // Digests have one length, so not even a key's length shows.
    const KeyDigest digest = digest_of(without_blanks(offered));
    for (const KeyDigest& key : keys_) {
      known |= ::CRYPTO_memcmp(digest.data(), key.data(), key.size()) == 0;
    }
  }
  return known;
}

}  // namespace caravan

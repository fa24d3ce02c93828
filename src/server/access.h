#pragma once

#include <array>
#include <string>
#include <vector>

#include "server/http/call.h"

namespace caravan {

struct AccessOptions {
  std::vector<std::string> keys;     ///< Without any, all may ask.
  std::vector<std::string> origins;  ///< Web pages that may call, as "https://host:port" or "*".
  std::vector<std::string> hosts;    ///< Names beside loopback's that may stand in `Host`.
};

/// The keys in a text: one a line or parted by commas, without `#` comments and blank lines.
std::vector<std::string> parse_api_keys(std::string_view text);

/// Who may use the server.
class Access {
 public:
  Access(const AccessOptions& options, bool on_loopback);

  /// Keeps out web pages that the user merely visits: throws a 403 for another site's `Origin`, and
  /// on loopback for a `Host` that DNS rebinding would send. Adds the CORS headers of an origin
  /// that is allowed.
  void check_browser(HttpCall& call) const;
  /// Its time does not depend on how much of a key is right.
  bool has_key(const HttpHead& head) const;

 private:
  using KeyDigest = std::array<unsigned char, 32>;
  static KeyDigest digest_of(std::string_view key);
  void check_host(const std::string& host) const;

  std::vector<KeyDigest> keys_;
  std::vector<std::string> origins_;
  std::vector<std::string> hosts_;
  bool checks_host_;
};

}  // namespace caravan

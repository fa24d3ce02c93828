#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/fields.h"

namespace caravan {

inline constexpr uint16_t default_worker_port = 9990;
/// In one job, beside the coordinator.
inline constexpr uint32_t max_workers = 64;

/// Where a worker listens.
struct Endpoint {
  std::string host;  ///< A name or a numeric address, without brackets.
  uint16_t port = default_worker_port;
  CARAVAN_FIELDS(host, port)

  friend bool operator==(const Endpoint&, const Endpoint&) = default;
};

/// "pi1:9990", "[fd00::1]:9990".
std::string to_string(const Endpoint& endpoint);

/// Reads `HOST`, `HOST:PORT`, `[IPv6]:PORT` and bare IPv6 addresses, parted by commas or spaces.
/// Fails with `ErrorKind::usage`.
std::vector<Endpoint> parse_endpoints(std::string_view text);

}  // namespace caravan

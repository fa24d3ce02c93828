#include "comm/tcp/endpoint.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.h"
#include "base/split.h"
#include "base/utf8.h"

namespace caravan {
namespace {

[[noreturn]] void reject_endpoint(std::string_view text, std::string_view fault) {
  fail_as(ErrorKind::usage,
          "the worker \"{}\" {}. Write HOST, HOST:PORT or [IPv6]:PORT, as in pi1:9990,192.168.1.7.",
          printable(text), fault);
}

bool is_host_name(std::string_view host) {
  constexpr size_t longest = 253;
  return !host.empty() && host.size() <= longest && std::ranges::all_of(host, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
  });
}

bool is_ipv6_address(std::string_view host) {
  const size_t zone = host.find('%');
  in6_addr address{};
  return ::inet_pton(AF_INET6, std::string(host.substr(0, zone)).c_str(), &address) == 1 &&
         (zone == std::string_view::npos || is_host_name(host.substr(zone + 1)));
}

Endpoint parse_endpoint(std::string_view text) {
  if (is_ipv6_address(text)) return {std::string(text)};
  const bool bracketed = text.starts_with('[');
  const size_t end = std::min(text.find(bracketed ? ']' : ':'), text.size());
  const std::string_view host = bracketed ? text.substr(1, end - 1) : text.substr(0, end);
  const bool valid = bracketed ? end < text.size() && is_ipv6_address(host) : is_host_name(host);
  if (!valid) reject_endpoint(text, "has no valid name or address");
  Endpoint endpoint{std::string(host)};
  const std::string_view rest = text.substr(end + (bracketed ? 1 : 0));
  if (rest.empty()) return endpoint;
  const char* last = rest.data() + rest.size();
  const auto result = std::from_chars(rest.data() + 1, last, endpoint.port);
  if (rest[0] != ':' || result.ec != std::errc() || result.ptr != last || endpoint.port == 0) {
    reject_endpoint(text, "has no port from 1 to 65535");
  }
  return endpoint;
}

}  // namespace

std::string to_string(const Endpoint& endpoint) {
  const bool ipv6 = endpoint.host.find(':') != std::string::npos;
  return ipv6 ? fmt::format("[{}]:{}", endpoint.host, endpoint.port)
              : fmt::format("{}:{}", endpoint.host, endpoint.port);
}

std::vector<Endpoint> parse_endpoints(std::string_view text) {
  std::vector<Endpoint> endpoints;
  for (const std::string& word : split(text, ", \t\r\n")) endpoints.push_back(parse_endpoint(word));
  if (endpoints.empty()) reject_endpoint(text, "has no name or address");
  return endpoints;
}

}  // namespace caravan

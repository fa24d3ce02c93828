#include "server/http/message.h"

#include <nlohmann/json.hpp>

#include <array>
#include <charconv>
#include <ctime>

#include "base/error.h"
#include "base/json.h"

namespace caravan {
namespace {

const char* reason_phrase(int status) {
  switch (status) {
    case 200: return "OK";
    case 204: return "No Content";
    case 400: return "Bad Request";
    case 401: return "Unauthorized";
    case 403: return "Forbidden";
    case 404: return "Not Found";
    case 405: return "Method Not Allowed";
    case 408: return "Request Timeout";
    case 413: return "Content Too Large";
    case 415: return "Unsupported Media Type";
    case 429: return "Too Many Requests";
    case 431: return "Request Header Fields Too Large";
    case 503: return "Service Unavailable";
    default: return status < 500 ? "Client Error" : "Internal Server Error";
  }
}

const char* error_type(int status) {
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 429) return "rate_limit_error";
  return status < 500 ? "invalid_request_error" : "server_error";
}

// The program sets no locale, so the names are English.
std::string http_date() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  ::gmtime_r(&now, &parts);
  std::array<char, 40> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%a, %d %b %Y %T GMT", &parts)};
}

}  // namespace

std::optional<std::string_view> HttpHead::header(std::string_view name) const {
  for (const auto& [key, value] : headers) {
    if (key == name) return value;
  }
  return std::nullopt;
}

std::string HttpError::json() const {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  const Json details = {{"message", what()},
                        {"type", error_type(status_)},
                        {"param", or_null(param_)},
                        {"code", or_null(code_)}};
  return to_json_text({{"error", details}});
}

HttpError current_http_error() {
  try {
    throw;
  } catch (const HttpError& error) {
    return error;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::bad_input || error.kind() == ErrorKind::usage) {
      return {400, error.what()};
    }
    if (error.kind() == ErrorKind::internal) return {500, error.what()};
    return {503, error.what(), error.kind() == ErrorKind::interrupted ? "stopping" : "node_lost"};
  } catch (const std::bad_alloc&) {
    return {503, "the server is out of memory. Try again later."};
  } catch (const std::exception& error) {
    return {500, fmt::format("a bug in Caravan: {}", error.what())};
  }
}

std::string status_lines(int status) {
  std::string lines =
      fmt::format("HTTP/1.1 {} {}\r\nDate: {}\r\n", status, reason_phrase(status), http_date());
  if (status == 401) lines += "WWW-Authenticate: Bearer\r\n";
  if (status == 429 || status == 503) lines += "Retry-After: 1\r\n";
  return lines + "X-Content-Type-Options: nosniff\r\n";
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    uint8_t byte = 0;
    const bool escape =
        text.size() >= 3 && text[0] == '%' &&
        std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3;
    decoded += escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escape ? 3 : 1);
  }
  return decoded;
}

}  // namespace caravan

#pragma once

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/units.h"

namespace caravan {

struct HttpLimits {
  static constexpr Bytes header = kibibytes(16);
  /// Any connection may hold a body of this size. Larger ones draw on `shared_bodies`.
  static constexpr Bytes small_body = kibibytes(32);
  /// A transfer gets `timeout`, and more time at this rate a second.
  static constexpr Bytes least_rate = kibibytes(16);

  Bytes body = mebibytes(1);
  uint32_t connections = 128;
  std::chrono::milliseconds timeout = std::chrono::seconds(30);

  Bytes shared_bodies() const { return {8 * body.count}; }
};

/// A request without its body.
struct HttpHead {
  std::string method;
  std::string path;                                          ///< Without the query.
  std::vector<std::pair<std::string, std::string>> headers;  ///< Names are in lower case.
  bool http_1_1 = true;
  bool keep_alive = false;

  /// The first of that name, which must be in lower case.
  std::optional<std::string_view> header(std::string_view name) const;
};

/// Ends a request with this status and an error in OpenAI's form. Its `code` is for programs, as in
/// "context_length_exceeded", and its `param` is the field at fault; both may be empty.
class HttpError : public std::runtime_error {
 public:
  HttpError(int status, const std::string& message, std::string code = {}, std::string param = {})
      : std::runtime_error(message),
        status_(status),
        code_(std::move(code)),
        param_(std::move(param)) {}

  int status() const { return status_; }
  std::string json() const;

 private:
  int status_;
  std::string code_;
  std::string param_;
};

/// The exception being handled, as a client should hear it. An `Error` of bad input is a 400.
HttpError current_http_error();

/// The status line and the headers that every answer of that status has.
std::string status_lines(int status);

/// With each `%XX` as its byte. What is no such escape stays.
std::string percent_decoded(std::string_view text);

}  // namespace caravan

#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace caravan {

/// What went wrong, as far as a caller would act on it. Each kind has its own exit status.
enum class ErrorKind { bad_input, usage, does_not_fit, node_lost, interrupted, internal };

/// The one exception type. Its message says what was found, what was expected and what to do.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, std::string node = {})
      : std::runtime_error(message), kind_(kind), node_(std::move(node)) {}

  ErrorKind kind() const { return kind_; }
  /// The node at fault; empty if none is.
  const std::string& node() const { return node_; }

 private:
  ErrorKind kind_;
  std::string node_;
};

[[noreturn]] void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail_as(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw_error(kind, format, fmt::make_format_args(args...));
}

/// Reports a bad file or input.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(ErrorKind::bad_input, format, fmt::make_format_args(args...));
}

/// Guards against our own bugs, never against input.
inline void ensure(bool holds, const char* expectation) {
  if (!holds) fail_as(ErrorKind::internal, "a bug in Caravan: expected that {}.", expectation);
}

}  // namespace caravan

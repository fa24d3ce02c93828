#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "server/http/message.h"

namespace caravan {

/// Reads one HTTP/1 request from bytes as they arrive. It is all that we use of Boost.Beast, whose
/// headers are slow to compile.
class RequestParser {
 public:
  explicit RequestParser(Bytes body_limit);
  ~RequestParser();

  /// Returns how many bytes it used; offer the rest again, with more. It pauses after the head.
  /// Throws an HttpError of 400, 413 or 431.
  size_t feed(std::string_view bytes);

  bool has_head() const;
  bool complete() const;
  /// Once it `has_head`.
  HttpHead head() const;
  /// As much as has arrived, with any chunks joined.
  std::string& body();

 private:
  struct Beast;
  std::unique_ptr<Beast> beast_;
  Bytes body_limit_;
};

}  // namespace caravan

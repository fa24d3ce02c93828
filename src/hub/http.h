#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "base/units.h"
#include "hub/settings.h"

namespace caravan {

/// What the last server of a chain of redirects said. Absent headers are empty.
struct HttpReply {
  int status = 0;       ///< 0 if no answer came.
  std::string failure;  ///< Why the transfer broke off; empty if it did not.
  std::string link;
  std::string error_code;     ///< The hub's X-Error-Code.
  std::string error_message;  ///< Its X-Error-Message.
  std::chrono::seconds retry_after{};
  Bytes body_offset;  ///< Where in the file the body starts: 0 if a range was ignored.

  bool has_content() const { return status == 200 || status == 206; }
  bool succeeded() const { return has_content() && failure.empty(); }
};

/// Makes GET requests, one at a time, over connections that it keeps. The token goes to the
/// request's own scheme, host and port, and never follows a redirect elsewhere.
class HttpClient {
 public:
  /// Takes the next piece of a body, and that piece's offset in the file. May throw.
  using Receiver = FunctionRef<void(Bytes offset, std::span<const std::byte> piece)>;

  explicit HttpClient(const HubSettings& settings);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  /// Asks for the bytes from `start` on. Only a body with content is passed on. Network faults and
  /// stalls are in the reply; an interrupt throws.
  HttpReply get(const std::string& url, Bytes start, Receiver receiver);

 private:
  struct Handles;

  std::unique_ptr<Handles> handles_;
  HubSeconds timeout_;
};

/// `text` with all that is special in a URL escaped, but for the characters in `kept`.
std::string escape_for_url(std::string_view text, std::string_view kept = {});

/// The query ("?cursor=…") of the next page in a Link header; empty on the last page.
std::string next_page_query(std::string_view link);

}  // namespace caravan

#include "server/http/request_parser.h"

#include <fmt/core.h>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include <algorithm>

#include "base/ascii.h"

namespace caravan {
namespace {

namespace http = boost::beast::http;

// A proxy may name the whole address, whose host then counts in place of the header.
void take_host_from_target(HttpHead& head) {
  const std::string start = ascii_lower(std::string_view(head.path).substr(0, 8));
  if (!start.starts_with("http://") && !start.starts_with("https://")) return;
  const size_t host = head.path.find("//") + 2;
  const size_t path = std::min(head.path.find('/', host), head.path.size());
  head.headers.emplace_back("host", head.path.substr(host, path - host));
  head.path = path == head.path.size() ? "/" : head.path.substr(path);
}

}  // namespace

struct RequestParser::Beast {
  http::request_parser<http::string_body> parser;
  size_t head_bytes = 0;
};

RequestParser::RequestParser(Bytes body_limit)
    : beast_(std::make_unique<Beast>()), body_limit_(body_limit) {
  beast_->parser.header_limit(HttpLimits::header.count);
  beast_->parser.body_limit(body_limit.count);
}

RequestParser::~RequestParser() = default;

size_t RequestParser::feed(std::string_view bytes) {
  if (bytes.empty()) return 0;
  const bool in_head = !has_head();
  boost::beast::error_code error;
  const size_t used = beast_->parser.put(boost::asio::buffer(bytes.data(), bytes.size()), error);
  if (in_head) beast_->head_bytes += used;
  // Beast's own limit covers neither the head as a whole, nor a chunk's extensions and trailers.
  const size_t unread = error == http::error::need_more ? bytes.size() - used : 0;
  if (error == http::error::header_limit ||
      (in_head ? beast_->head_bytes : 0) + unread > HttpLimits::header.count) {
    throw HttpError(431, fmt::format("the request's headers exceed {}. Send fewer.",
                                     to_string(HttpLimits::header)));
  }
  if (error == http::error::body_limit) {
    throw HttpError(413, fmt::format("the request's body exceeds {}. Shorten it, or start the "
                                     "server with a larger --max-body-size.",
                                     to_string(body_limit_)));
  }
  if (error && error != http::error::need_more) {
    throw HttpError(400, fmt::format("this is no HTTP/1 request: {}. The server does not speak "
                                     "TLS or HTTP/2, so use http:// in its address.",
                                     error.message()));
  }
  // Beast would take the body for the next request.
  if (in_head && has_head() && !beast_->parser.chunked() &&
      beast_->parser.get().count(http::field::transfer_encoding) > 0) {
    throw HttpError(400, "the request's Transfer-Encoding is not chunked. Send a Content-Length.");
  }
  return used;
}

bool RequestParser::has_head() const { return beast_->parser.is_header_done(); }

bool RequestParser::complete() const { return beast_->parser.is_done(); }

HttpHead RequestParser::head() const {
  const auto& message = beast_->parser.get();
  const auto text = [](auto view) { return std::string(view.data(), view.size()); };
  const std::string target = text(message.target());
  HttpHead head{.method = text(message.method_string()),
                .path = target.substr(0, target.find('?')),
                .http_1_1 = message.version() >= 11};
  head.keep_alive = head.http_1_1 && beast_->parser.keep_alive();
  take_host_from_target(head);
  for (const auto& field : message) {
    head.headers.emplace_back(ascii_lower(text(field.name_string())), text(field.value()));
  }
  return head;
}

std::string& RequestParser::body() { return beast_->parser.get().body(); }

}  // namespace caravan

#include "server/http/request_parser.h"

#include <fmt/core.h>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

namespace caravan {

namespace http = boost::beast::http;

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
  for (const auto& field : message) {
    head.headers.emplace_back(lower_case(text(field.name_string())), text(field.value()));
  }
  return head;
}

std::string& RequestParser::body() { return beast_->parser.get().body(); }

}  // namespace caravan

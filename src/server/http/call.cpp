#include "server/http/call.h"

#include <fmt/core.h>

#include <iterator>

#include "base/ascii.h"

namespace caravan {
namespace {

constexpr auto longest_stream_silence = std::chrono::seconds(2);
constexpr size_t most_gathered_event_bytes = 16 << 10;

ClientSocket::Clock::time_point socket_time() { return ClientSocket::Clock::now(); }

HttpError too_slow() {
  return {408, "the request took too long to arrive. Send it faster, or raise --timeout."};
}

}  // namespace

HttpCall::HttpCall(ClientSocket& socket, std::string& input, HttpCommons& commons)
    : socket_(socket),
      input_(input),
      commons_(commons),
      parser_(commons.limits.body),
      body_room_(commons.bodies) {}

bool HttpCall::parse_some() {
  const size_t used = parser_.feed(input_);
  input_.erase(0, used);
  return used > 0;
}

ClientSocket::Clock::duration HttpCall::time_for(size_t bytes) const {
  return commons_.limits.timeout + std::chrono::seconds(bytes / HttpLimits::least_rate.count);
}

void HttpCall::read_head() {
  const auto idle_until = socket_time() + time_for(0);
  // Some clients add a line end to the body before.
  while (input_.erase(0, input_.find_first_not_of("\r\n")).empty()) {
    if (!socket_.receive(input_, idle_until)) throw ClientGone();
  }
  const auto deadline = socket_time() + time_for(0);
  while (!parser_.has_head()) {
    if (!parse_some() && !socket_.receive(input_, deadline)) throw too_slow();
  }
  head_ = parser_.head();
}

std::string HttpCall::read_body() {
  const std::string coding = ascii_lower(head_.header("content-encoding").value_or(""));
  if (coding == "gzip" || coding == "deflate" || coding == "br" || coding == "zstd") {
    add_header("Accept-Encoding", "identity");
    throw HttpError(415, fmt::format("the body is compressed with {}. Send it as it is.", coding));
  }
  if (!parser_.complete() && head_.http_1_1 &&
      ascii_lower(head_.header("expect").value_or("")) == "100-continue") {
    send("HTTP/1.1 100 Continue\r\n\r\n");
  }
  const auto start = socket_time();
  while (!parser_.complete()) {
    if (parse_some()) {
      // By what has arrived, not by what was announced: a slow sender holds only what it has sent.
      if (body_room_.grow_to({parser_.body().size()})) continue;
      throw HttpError(429, "too many large requests are under way. Try again soon.");
    }
    if (!socket_.receive(input_, start + time_for(parser_.body().size()))) throw too_slow();
  }
  return std::move(parser_.body());
}

void HttpCall::add_header(std::string_view name, std::string_view value) {
  extra_headers_ += fmt::format("{}: {}\r\n", name, value);
}

std::string HttpCall::start_answer(int status, std::string_view content_type) {
  status_ = status;
  keep_alive_ = head_.keep_alive && parser_.complete() && !commons_.draining;
  if (!keep_alive_) add_header("Connection", "close");
  if (!content_type.empty()) add_header("Content-Type", content_type);
  return status_lines(status) + extra_headers_;
}

void HttpCall::send(std::string_view bytes) {
  socket_.send(bytes, socket_time() + time_for(bytes.size()));
  last_sent_ = socket_time();
}

void HttpCall::respond(int status, std::string_view content_type, std::string_view body) {
  std::string answer = start_answer(status, content_type);
  if (status != 204) answer += fmt::format("Content-Length: {}\r\n", body.size());
  answer += "\r\n";
  if (head_.method == "HEAD") body = {};
  const size_t with_head = std::min(body.size(), most_gathered_event_bytes);
  send(answer.append(body.substr(0, with_head)));
  send(body.substr(with_head));
  finished_ = true;
}

void HttpCall::respond_json(std::string_view json, int status) {
  respond(status, "application/json", json);
}

void HttpCall::start_events() {
  add_header("Cache-Control", "no-cache");
  add_header("X-Accel-Buffering", "no");  // Or nginx would hold the events back.
  if (head_.http_1_1) add_header("Transfer-Encoding", "chunked");
  // Events are always UTF-8, but some clients read any text without a charset as Latin-1.
  send(start_answer(200, "text/event-stream; charset=utf-8") + "\r\n");
}

void HttpCall::add_event(std::string_view data, std::string_view name) {
  if (!name.empty()) events_.append("event: ").append(name).append("\n");
  events_.append("data: ").append(data).append("\n\n");
  if (events_.size() > most_gathered_event_bytes) flush();
}

void HttpCall::flush() {
  if (events_.empty()) return;
  chunk_.clear();
  fmt::format_to(std::back_inserter(chunk_), "{:x}\r\n{}\r\n", events_.size(), events_);
  send(head_.http_1_1 ? chunk_ : events_);
  events_.clear();
}

void HttpCall::finish_events() {
  flush();
  if (head_.http_1_1) send("0\r\n\r\n");
  finished_ = true;
}

void HttpCall::wait(const Bell& bell) {
  if (status_ != 0 && socket_time() - last_sent_ >= longest_stream_silence) {
    events_ += ": keep-alive\n\n";
  }
  flush();
  socket_.watch(bell, socket_time() + std::chrono::seconds(1));
}

}  // namespace caravan

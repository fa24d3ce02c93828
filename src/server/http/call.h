#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "server/http/client_socket.h"
#include "server/http/message.h"
#include "server/http/request_parser.h"
#include "server/http/shared_room.h"

namespace caravan {

/// What the connections of one server share.
struct HttpCommons {
  HttpLimits limits;
  SharedRoom bodies{limits.shared_bodies(), HttpLimits::small_body};
  std::atomic<bool> draining{false};
};

/// One request and its answer, on the connection's own thread. Any method that reads, writes or
/// waits may throw ClientGone.
class HttpCall {
 public:
  /// `input` holds what has arrived and was not parsed yet, from call to call.
  HttpCall(ClientSocket& socket, std::string& input, HttpCommons& commons);
  HttpCall(const HttpCall&) = delete;
  HttpCall& operator=(const HttpCall&) = delete;

  /// First of all. Throws ClientGone if no request comes.
  void read_head();
  const HttpHead& head() const { return head_; }
  /// At most once. Until then a client that expects "100 Continue" sends nothing.
  std::string read_body();

  /// For the answer, even if that turns out to be an error.
  void add_header(std::string_view name, std::string_view value);
  void respond(int status, std::string_view content_type, std::string_view body);
  void respond_json(std::string_view json, int status = 200);

  /// A stream of server-sent events. Events leave at `flush`, or when many have gathered.
  void start_events();
  void add_event(std::string_view data, std::string_view name = {});
  void flush();
  void finish_events();

  /// Returns once the bell has rung, or after a second at most. A stream that has long been silent
  /// gets a comment, so that neither proxies nor clients give up on it.
  void wait(const Bell& bell);

  /// 0 until the answer has started.
  int status() const { return status_; }
  /// Whether the answer is whole, and nothing of the request is left unread.
  bool can_take_another() const { return finished_ && keep_alive_; }

  /// Words for the log. They must never come from a prompt or an answer.
  std::string note;

 private:
  bool parse_some();
  std::string start_answer(int status, std::string_view content_type);
  ClientSocket::Clock::duration time_for(size_t bytes) const;
  void send(std::string_view bytes);

  ClientSocket& socket_;
  std::string& input_;
  HttpCommons& commons_;
  RequestParser parser_;
  HttpHead head_;
  SharedRoom::Claim body_room_;
  std::string extra_headers_;
  std::string events_;
  std::string chunk_;
  ClientSocket::Clock::time_point last_sent_;
  int status_ = 0;
  bool keep_alive_ = false;
  bool finished_ = false;
};

}  // namespace caravan

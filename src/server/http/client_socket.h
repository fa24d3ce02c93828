#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "os/descriptor.h"
#include "server/http/bell.h"

namespace caravan {

/// Thrown when nothing more can be said to a client. No std::exception, so that it is never
/// mistaken for an error to report to that client.
struct ClientGone {};

/// An accepted, non-blocking socket. Every wait has a deadline.
class ClientSocket {
 public:
  using Clock = std::chrono::steady_clock;

  explicit ClientSocket(Descriptor socket);

  /// Appends some bytes; false if none came in time. Throws ClientGone at the end of the stream.
  bool receive(std::string& buffer, Clock::time_point deadline);
  /// Throws ClientGone unless all is taken in time.
  void send(std::string_view bytes, Clock::time_point deadline);
  /// Returns when the bell rings or the time is up. Throws ClientGone if the client hangs up.
  void watch(const Bell& bell, Clock::time_point deadline);
  /// Ends our side, and drops what the client still sends: closing on unread bytes would reset the
  /// connection, and the client would lose our answer.
  void linger(Clock::time_point deadline);
  /// Makes every wait, now and later, throw ClientGone. Any thread may call it.
  void hang_up() const;

 private:
  bool wait_for(short events, Clock::time_point deadline) const;

  Descriptor socket_;
};

}  // namespace caravan

#pragma once

#include "comm/tcp/protocol.h"

namespace caravan::tcp {

/// A connection on its way from a bare socket to the other end's first message.
class Opening {
 public:
  /// The dialer's side. The socket may still be connecting.
  Opening(Descriptor socket, const Tls& tls, Message request);
  /// The listener's side.
  Opening(Descriptor socket, const Tls& tls);

  /// Goes on as far as it can without blocking, and says whether `message` has come. Throws
  /// LinkFailure.
  bool advance();
  bool greeted() const { return stage_ != Stage::greeting; }
  /// Whether the other end has gone before a fault of any other kind showed.
  bool hung_up() const { return channel_ && channel_->hung_up() && !stranger_; }
  /// The other end's, once it has greeted, even if that failed.
  const std::string& version() const { return version_; }

  const Message& message() const { return message_; }
  /// That, for a dialer.
  const Answer& answer() const;
  Channel& channel() const { return *channel_; }
  std::unique_ptr<Channel> take_channel() { return std::move(channel_); }

 private:
  void hear_greeting(const std::string& line);

  const Tls* tls_;
  std::unique_ptr<Channel> channel_;
  std::optional<Message> request_;
  enum class Stage { greeting, handshake, message, done } stage_ = Stage::greeting;
  bool stranger_ = false;
  std::string version_;
  Message message_;
};

/// Blocks until it has its message.
void finish_opening(Opening& opening, const Patience& patience);

/// Throws LinkFailure unless the worker has said yes.
void require_welcome(const Answer& answer);

/// Why a worker cannot be used, and the cure.
std::string explain_refusal(const std::string& name, const LinkFailure& failure);

}  // namespace caravan::tcp

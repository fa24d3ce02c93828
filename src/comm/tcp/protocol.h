#pragma once

#include <optional>
#include <variant>

#include "base/error.h"
#include "comm/tcp/channel.h"

// Every connection opens alike: a Greeting each way, TLS, a request and its Answer.
//
//   Visit    asks whether the worker is free.
//   Join     takes it. The connection stays, as the job's control link, and carries the rest.
//   Attach   makes the connection a data link of one Transport.

namespace caravan::tcp {

inline constexpr uint32_t protocol_number = 3;

/// One line of plain text, "caravan PROTOCOL VERSION key|open", whose form no version may change.
struct Greeting {
  uint32_t protocol = 0;
  std::string version;
  bool has_key = false;

  static Greeting own(const Tls& tls);
  static std::optional<Greeting> parse(std::string_view line);
  std::string line() const;
  /// Throws LinkFailure if these two cannot work together.
  void check_peer(const Greeting& peer) const;
};

struct Visit {
  uint8_t unused = 0;
  CARAVAN_FIELDS(unused)
};

struct Join {
  uint64_t job = 0;
  uint32_t seat = 0;  ///< The worker's place in the coordinator's list.
  uint32_t peer_timeout_ms = 0;
  CARAVAN_FIELDS(job, seat, peer_timeout_ms)
};

struct Attach {
  uint64_t job = 0;
  uint32_t epoch = 0;
  Rank from{};
  /// Of the worker that is meant. Through a tunnel or NAT, its address may lead to another.
  uint32_t seat = 0;
  CARAVAN_FIELDS(job, epoch, from, seat)
};

struct Answer {
  enum class Kind : uint8_t { welcome, busy, listed_twice, no_such_job, another_seat } kind{};
  std::string holder;  ///< If busy: its coordinator's address.
  uint32_t seat = 0;   ///< If listed twice: the one that it has.
  CARAVAN_FIELDS(kind, holder, seat)
};

/// A worker's beats echo the coordinator's number, and a new one at once.
struct Beat {
  uint32_t roll_call = 0;
  CARAVAN_FIELDS(roll_call)
};

struct Member {
  std::string name;
  Endpoint address;  ///< Numeric, as the coordinator reaches it.
  uint32_t seat = 0;
  CARAVAN_FIELDS(name, address, seat)
};

/// To a worker: end your Transport and link a new one. Without members it waits for the next.
struct LinkOrder {
  uint32_t epoch = 0;
  Rank rank{};
  std::vector<Member> members;
  CARAVAN_FIELDS(epoch, rank, members)
};

/// From a worker: it has all its data links.
struct Linked {
  uint32_t epoch = 0;
  CARAVAN_FIELDS(epoch)
};

/// From a worker. It keeps its other links open, so that nobody else gets the blame.
struct LinkBroken {
  uint32_t epoch = 0;
  Rank peer{};
  std::string cause;
  CARAVAN_FIELDS(epoch, peer, cause)
};

/// To a worker: try this address. It sends the same back if the other machine answers.
struct Reach {
  uint32_t seat = 0;
  Endpoint address;
  CARAVAN_FIELDS(seat, address)
};

/// The last message of a job. A worker's says what went wrong.
struct Farewell {
  ErrorKind kind = ErrorKind::node_lost;
  std::string message;
  CARAVAN_FIELDS(kind, message)
};

using Message =
    std::variant<Visit, Join, Attach, Answer, Beat, LinkOrder, Linked, LinkBroken, Reach, Farewell>;

/// Neither blocks, and both may throw LinkFailure.
void send_message(Channel& channel, const Message& message);
std::optional<Message> receive_message(Channel& channel);
[[noreturn]] void reject_message();

/// Which end of a data link dials. Nobody dials the coordinator, and a worker that it reaches on
/// loopback can be dialled from that machine only.
bool dials(const std::vector<Member>& members, Rank from, Rank to);

/// How long a dial may take.
Duration dial_limit(Duration peer_timeout);

}  // namespace caravan::tcp

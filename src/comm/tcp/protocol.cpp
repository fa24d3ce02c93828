#include "comm/tcp/protocol.h"

#include <algorithm>
#include <charconv>

#include "base/utf8.h"
#include "base/wire.h"
#include "comm/tcp/socket.h"

namespace caravan::tcp {

Greeting Greeting::own(const Tls& tls) { return {protocol_number, CARAVAN_VERSION, tls.has_key()}; }

std::optional<Greeting> Greeting::parse(std::string_view line) {
  const auto next_word = [&line] {
    const std::string_view word = line.substr(0, line.find(' '));
    line.remove_prefix(std::min(word.size() + 1, line.size()));
    return word;
  };
  if (next_word() != "caravan") return std::nullopt;
  Greeting greeting;
  const std::string_view number = next_word();
  const char* end = number.data() + number.size();
  if (std::from_chars(number.data(), end, greeting.protocol).ptr != end) return std::nullopt;
  greeting.version = printable(next_word(), 32);
  greeting.has_key = next_word() == "key";
  if (greeting.version.empty()) return std::nullopt;
  return greeting;
}

std::string Greeting::line() const {
  return fmt::format("caravan {} {} {}\n", protocol, version, has_key ? "key" : "open");
}

void Greeting::check_peer(const Greeting& peer) const {
  // Two releases may also differ in their arithmetic, and in what their nodes tell each other.
  if (peer.protocol != protocol || peer.version != version) {
    throw LinkFailure(fmt::format("it runs Caravan {} (protocol {}), and this is {} (protocol {})",
                                  peer.version, peer.protocol, version, protocol),
                      WorkerState::other_version);
  }
  if (peer.has_key != has_key) {
    throw LinkFailure(has_key ? "it has no key, and this process has one"
                              : "it has a key, and this process has none",
                      WorkerState::wrong_key);
  }
}

void send_message(Channel& channel, const Message& message) {
  std::vector<std::byte> frame;
  WireWriter(frame).put(message);
  channel.write_frame(frame);
  channel.flush();
}

std::optional<Message> receive_message(Channel& channel) {
  const std::optional<std::vector<std::byte>> frame = channel.read_frame();
  if (!frame) return std::nullopt;
  try {
    WireReader reader(*frame);
    auto message = reader.take<Message>();
    reader.finish();
    return message;
  } catch (const Error&) {
    reject_message();
  }
}

void reject_message() { throw LinkFailure("it sent a malformed message"); }

bool dials(const std::vector<Member>& members, Rank from, Rank to) {
  const auto order = [&members](Rank rank) {
    const bool far = rank != Rank::coordinator && !is_loopback(members[index_of(rank)].address);
    return std::pair(far, rank);
  };
  return order(from) < order(to);
}

Duration dial_limit(Duration peer_timeout) { return std::max(peer_timeout, Duration{3000}); }

}  // namespace caravan::tcp

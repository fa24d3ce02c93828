#include "comm/tcp/opening.h"

#include <sys/socket.h>

#include <array>

#include "base/utf8.h"

namespace caravan::tcp {
namespace {

// In a form that browsers and curl show, and that reads well in a terminal.
constexpr std::string_view note_to_strangers =
    "HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\n\r\n"
    "This is a Caravan worker. Name it in --workers; `caravan serve` answers HTTP.\n";

void turn_away(Channel& channel) {
  // Closing with bytes unread would reset the connection, and the note might not be shown.
  std::array<char, 8192> unread{};
  ::recv(channel.socket(), unread.data(), unread.size(), 0);
  ::send(channel.socket(), note_to_strangers.data(), note_to_strangers.size(), MSG_NOSIGNAL);
}

}  // namespace

Opening::Opening(Descriptor socket, const Tls& tls)
    : tls_(&tls), channel_(std::make_unique<Channel>(std::move(socket))) {}

Opening::Opening(Descriptor socket, const Tls& tls, Message request)
    : Opening(std::move(socket), tls) {
  request_ = std::move(request);
  channel_->write_plain(Greeting::own(tls).line());
}

bool Opening::advance() {
  channel_->flush();
  if (stage_ == Stage::greeting) {
    if (const std::optional<std::string> line = channel_->read_line()) hear_greeting(*line);
  }
  if (stage_ == Stage::handshake && channel_->shake_hands()) {
    if (request_) send_message(*channel_, *request_);
    stage_ = Stage::message;
  }
  if (stage_ == Stage::message) {
    if (std::optional<Message> message = receive_message(*channel_)) {
      message_ = std::move(*message);
      stage_ = Stage::done;
    }
  }
  return stage_ == Stage::done;
}

void Opening::hear_greeting(const std::string& line) {
  const Side side = request_ ? Side::dialer : Side::listener;
  const std::optional<Greeting> peer = Greeting::parse(line);
  if (!peer) {
    stranger_ = true;
    if (side == Side::listener) turn_away(*channel_);
    throw LinkFailure(fmt::format("it is not Caravan, but said \"{}\"", printable(line, 40)));
  }
  version_ = peer->version;
  const Greeting own = Greeting::own(*tls_);
  if (side == Side::listener) {
    channel_->write_plain(own.line());
    channel_->flush();
  }
  own.check_peer(*peer);
  channel_->start_tls(*tls_, side);
  stage_ = Stage::handshake;
}

const Answer& Opening::answer() const {
  const auto* answer = std::get_if<Answer>(&message_);
  if (answer == nullptr) reject_message();
  return *answer;
}

void finish_opening(Opening& opening, const Patience& patience) {
  while (!opening.advance()) {
    std::vector wishes{opening.channel().wish()};
    patience.wait(wishes);
  }
}

void require_welcome(const Answer& answer) {
  if (answer.kind == Answer::Kind::welcome) return;
  if (answer.kind == Answer::Kind::another_seat) {
    throw LinkFailure("the address leads to another worker from there");
  }
  if (answer.kind != Answer::Kind::busy) throw LinkFailure("it has left the job");
  throw LinkFailure(fmt::format("it is busy with a job from {}", printable(answer.holder)),
                    WorkerState::busy);
}

std::string explain_refusal(const std::string& name, const LinkFailure& failure) {
  const auto sentences = [&](std::string_view verdict, std::string_view cure) {
    return fmt::format("worker {} {}: {}. {}", name, verdict, failure.what(), cure);
  };
  switch (failure.state()) {
    case WorkerState::busy:
      return sentences("refused us", "Wait until that ends, or leave this worker out.");
    case WorkerState::wrong_key:
      return sentences("refused us",
                       "Give both the same key: `caravan key` prints the line to run there.");
    case WorkerState::other_version:
      return sentences("has another version", "Install one version on all machines.");
    default:
      return sentences("cannot be reached",
                       "Check the address, that `caravan worker` runs there with a key, and that "
                       "no firewall blocks the port.");
  }
}

}  // namespace caravan::tcp

#include "node/mail.h"

#include <algorithm>
#include <cstring>

namespace caravan {
namespace {

// An order is this, the Order, any Step, and any blocks of the residual.
struct Envelope {
  uint32_t order_bytes;
  uint32_t residual_bytes;

  size_t total() const { return sizeof(Envelope) + size_t{order_bytes} + residual_bytes; }
};

constexpr size_t float_block_bytes = block_size * sizeof(float);
constexpr size_t room_for_one_token = 128;
constexpr size_t most_pages_in_frame = 256;

size_t frame_size(const Program& program, const Capacity& capacity, Range blocks) {
  const size_t pages = program.windows.size() * capacity.table_length();
  return room_for_one_token + sizeof(uint32_t) * std::min(pages, most_pages_in_frame) +
         blocks.size() * float_block_bytes;
}

Envelope envelope_of(std::span<const std::byte> bytes) {
  Envelope envelope{};
  std::memcpy(&envelope, bytes.data(), sizeof envelope);
  return envelope;
}

void write_envelope(std::vector<std::byte>& bytes, size_t residual_bytes) {
  const Envelope envelope{static_cast<uint32_t>(bytes.size() - sizeof(Envelope)),
                          static_cast<uint32_t>(residual_bytes)};
  std::memcpy(bytes.data(), &envelope, sizeof envelope);
}

}  // namespace

std::span<const std::byte> Residual::bytes_of(Range blocks) const {
  if (blocks.empty()) return {};
  const size_t floats = size_t{tokens} * block_size;
  return std::as_bytes(
      values.subspan((blocks.begin - first_block) * floats, blocks.size() * floats));
}

Bytes mail_memory(const Program& program, const Capacity& capacity, const Handover& handover) {
  return {room_for_one_token + step_bytes(capacity, program.windows.size()).count +
          uint64_t{capacity.step_tokens} * handover.blocks.size() * float_block_bytes};
}

Outbox::Outbox(Transport& transport, const Program& program, const Capacity& capacity,
               std::span<const Handover> targets)
    : transport_(transport) {
  for (const Handover& target : targets) {
    letters_.push_back({target, target.heralds ? frame_size(program, capacity, target.blocks) : 0});
    letters_.back().bytes.reserve(mail_memory(program, capacity, target).count);
  }
}

void Outbox::drain() {
  if (!letters_.empty()) transport_.wait_until(travelling_);
}

Bytes Outbox::send(const Step& step, const Residual& residual) {
  drain();
  const Transport::Mark before = transport_.mark();
  Bytes sent;
  for (Letter& letter : letters_) {
    const std::span<const std::byte> blocks = residual.bytes_of(letter.target.blocks);
    letter.bytes.resize(letter.target.heralds ? sizeof(Envelope) : 0);
    if (letter.target.heralds) {
      WireWriter writer(letter.bytes);
      writer.put(Order::step);
      writer.put(step);
      write_envelope(letter.bytes, blocks.size());
    }
    letter.bytes.insert(letter.bytes.end(), blocks.begin(), blocks.end());
    post(letter);
    sent += {letter.bytes.size()};
  }
  travelling_ = transport_.mark().since(before);
  return sent;
}

void Outbox::send(Order order) {
  drain();
  const Transport::Mark before = transport_.mark();
  for (Letter& letter : letters_) {
    if (!letter.target.heralds) continue;
    letter.bytes.resize(sizeof(Envelope));
    WireWriter(letter.bytes).put(order);
    write_envelope(letter.bytes, 0);
    post(letter);
  }
  travelling_ = transport_.mark().since(before);
}

void Outbox::post(Letter& letter) {
  letter.bytes.resize(std::max(letter.bytes.size(), letter.frame_bytes));
  const std::span<const std::byte> bytes(letter.bytes);
  for (const auto part : {bytes.first(letter.frame_bytes), bytes.subspan(letter.frame_bytes)}) {
    if (!part.empty()) transport_.post_send(letter.target.peer, part);
  }
}

Inbox::Inbox(Transport& transport, const Program& program, const Capacity& capacity,
             const Handover& herald)
    : transport_(transport),
      herald_(herald.peer),
      frame_bytes_(frame_size(program, capacity, herald.blocks)),
      bytes_(mail_memory(program, capacity, herald).count) {}

void Inbox::listen() {
  if (state_ != State::resting) return;
  const Transport::Mark before = transport_.mark();
  transport_.post_receive(herald_, std::span(bytes_).first(frame_bytes_));
  arriving_ = transport_.mark().since(before);
  state_ = State::frame;
}

void Inbox::advance() {
  if (state_ == State::frame && transport_.advance(arriving_)) receive_rest();
}

void Inbox::receive_rest() {
  const size_t total = envelope_of(bytes_).total();
  if (total > bytes_.size()) {
    fail("{} sent an order of {}; the limit is {}. Run one version on all nodes.",
         transport_.name(herald_), to_string(Bytes{total}), to_string(Bytes{bytes_.size()}));
  }
  state_ = State::rest;
  if (total <= frame_bytes_) return;
  const Transport::Mark before = transport_.mark();
  transport_.post_receive(herald_, std::span(bytes_).first(total).subspan(frame_bytes_));
  arriving_ = transport_.mark().since(before);
}

Order Inbox::receive(Step& step) {
  listen();
  if (state_ == State::frame) {
    transport_.wait_until(arriving_);
    receive_rest();
  }
  transport_.wait_until(arriving_);
  state_ = State::resting;

  const Envelope envelope = envelope_of(bytes_);
  const auto contents = std::span(bytes_).first(envelope.total()).subspan(sizeof envelope);
  residual_ = contents.subspan(envelope.order_bytes);
  Order order{};
  read_message(transport_, herald_, contents.first(envelope.order_bytes), [&](WireReader& reader) {
    reader.get(order);
    if (order == Order::step) reader.get(step);
  });
  return order;
}

void Inbox::copy_residual(std::span<std::byte> values) const {
  if (values.size() != residual_.size()) {
    fail("{} sent an input of {} where {} were due. Run one version on all nodes.",
         transport_.name(herald_), to_string(Bytes{residual_.size()}),
         to_string(Bytes{values.size()}));
  }
  std::ranges::copy(residual_, values.begin());
}

}  // namespace caravan

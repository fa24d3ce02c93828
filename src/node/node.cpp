#include "node/node.h"

#include "backend/cpu/cpu_backend.h"
#include "node/gpu.h"
#include "os/resources.h"
#include "os/stopwatch.h"

namespace caravan {
namespace {

std::unique_ptr<Backend> backend_for(const Assignment& assignment, const NodeOptions& options) {
  if (works_on_gpu(assignment, options)) return load_gpu(assignment, options);
  return make_cpu_backend(assignment, *choose_instruction_set(options.isa).kernels,
                          {options.threads}, options.cache_folder);
}

}  // namespace

Node::Node(Assignment assignment, const NodeOptions& options, Transport& transport)
    : assignment_(std::move(assignment)),
      transport_(transport),
      backend_(backend_for(assignment_, options)),
      mover_(assignment_, backend_->pages(), options),
      sources_(handovers_to(*assignment_.program, assignment_.cut, assignment_.rank)),
      outbox_(transport, *assignment_.program, assignment_.capacity,
              handovers_from(*assignment_.program, assignment_.cut, assignment_.rank)) {
  const Program& program = *assignment_.program;
  if (assignment_.rank != Rank::coordinator) {
    inbox_.emplace(transport, program, assignment_.capacity, sources_.front());
  }
  if (assignment_.ends_pipeline()) {
    summary_.emplace(assignment_.capacity);
    hidden_.resize(program.axis_of(program.hidden.values).length);
  }
}

Bytes Node::memory(const Assignment& assignment) {
  const Program& program = *assignment.program;
  const Capacity& capacity = assignment.capacity;
  // The Step that is running, and its halves.
  Bytes total{3 * step_bytes(capacity, program.windows.size()).count};
  for (const Handover& source : handovers_to(program, assignment.cut, assignment.rank)) {
    if (source.heralds) total += mail_memory(program, capacity, source);
  }
  for (const Handover& target : handovers_from(program, assignment.cut, assignment.rank)) {
    total += mail_memory(program, capacity, target);
  }
  return assignment.ends_pipeline() ? total + Summary::memory(capacity) : total;
}

void Node::run(const Step& step) {
  const Stopwatch watch;
  const double waited = report_.wait_seconds;
  take_input(step);
  before_step_ = transport_.mark();
  mover_.make(step.moves);
  backend_->run(step, *this);
  if (assignment_.ends_pipeline()) {
    summary_bytes_ = summary_->make(step, assignment_, *backend_);
  } else {
    const Stopwatch draining;
    outbox_.drain();
    count_waiting(draining.seconds());
    const Program& program = *assignment_.program;
    const Range own = assignment_.blocks(program[program.embedding.output].axis, Reach::own);
    count_sent(outbox_.send(step, {backend_->output(step), own.begin,
                                   tokens_at(program, step, assignment_.operations().end)}));
  }
  const double seconds = watch.seconds() - (report_.wait_seconds - waited);
  report_.compute_seconds += seconds;
  if (assignment_.ends_pipeline() && assignment_.rank != Rank::coordinator) send_answer(step);
  costs_.add({static_cast<float>(seconds), report_.sent.count - sent_in_costs_.count});
  sent_in_costs_ = report_.sent;
}

void Node::take_input(const Step& step) {
  const Program& program = *assignment_.program;
  const std::span<std::byte> input = std::as_writable_bytes(backend_->input(step));
  const uint32_t first = entering_blocks(program, assignment_.cut, assignment_.rank).begin;
  const size_t block_bytes =
      tokens_at(program, step, assignment_.operations().begin) * item_bytes(Storage::floats);
  const Transport::Mark before = transport_.mark();
  for (const Handover& source : sources_) {
    const auto part = input.subspan((source.blocks.begin - first) * block_bytes,
                                    source.blocks.size() * block_bytes);
    if (source.heralds) {
      inbox_->copy_residual(part);
    } else if (!part.empty()) {
      post_receive(source.peer, part);
    }
  }
  wait_for(transport_.mark().since(before));
  // From a herald in this stage, the next bytes are an exchange's.
  const std::vector<uint32_t>& stage_of = assignment_.cut.stage_of;
  if (inbox_ && stage_of[index_of(sources_.front().peer)] != stage_of[index_of(assignment_.rank)]) {
    inbox_->listen();
  }
}

void Node::send_answer(const Step& step) {
  const auto send = [&](std::span<const std::byte> bytes) {
    if (bytes.empty()) return;
    const Transport::Mark before = transport_.mark();
    transport_.post_send(Rank::coordinator, bytes);
    wait_for(transport_.mark().since(before));
    count_sent({bytes.size()});
  };
  send(summary_bytes_);
  for (uint32_t output = 0; output < step.outputs.size(); ++output) {
    send(std::as_bytes(whole_answer(output, step.wishes[output])));
  }
}

std::span<const float> Node::whole_answer(uint32_t output, const OutputWish& wish) {
  const Range values =
      answered_values(*assignment_.program, assignment_.cut, assignment_.rank, wish);
  if (wish.kind == OutputWish::Kind::row) return backend_->logits(output).first(values.size());
  if (wish.kind != OutputWish::Kind::hidden) return {};
  const std::span<float> own = std::span(hidden_).first(values.size());
  backend_->read_hidden(output, own);
  return own;
}

void Node::post_receive(Rank from, std::span<std::byte> data) {
  transport_.post_receive(from, data);
  received_ += Bytes{data.size()};
}

void Node::wait_for(Transport::Mark mark) {
  if (mark.begin == mark.end) return;
  const Stopwatch watch;
  transport_.wait_until(mark);
  count_waiting(watch.seconds());
}

NodeReport Node::report() const {
  NodeReport report = report_;
  report.peak = peak_resident_memory();
  report.profile = backend_->profile();
  report.gpu_decoding = backend_->counts(true);
  return report;
}

Exchange::Ticket Node::post(AxisId axis, Stripe stripe, std::byte* data, size_t block_bytes) {
  const auto part_of = [&](Rank rank) {
    const Range blocks = stripe_of(assignment_.cut.of(axis)[index_of(rank)], stripe);
    return std::span(data + blocks.begin * block_bytes, blocks.size() * block_bytes);
  };
  const std::span<const std::byte> own = part_of(assignment_.rank);
  for (const Rank peer : assignment_.stage()->nodes) {
    if (peer == assignment_.rank) continue;
    post_receive(peer, part_of(peer));
    transport_.post_send(peer, own);
    count_sent({own.size()});
  }
  return Ticket{transport_.mark().end};
}

// The handovers to and from other stages take their own time.
Transport::Mark Node::mark_of(Ticket ticket) const {
  return Transport::Mark{static_cast<uint64_t>(ticket)}.since(before_step_);
}

bool Node::done(Ticket ticket) { return transport_.advance(mark_of(ticket)); }

void Node::wait(Ticket ticket, FunctionRef<void()> meanwhile) {
  if (done(ticket)) return;
  const Stopwatch watch;
  meanwhile();
  transport_.wait_until(mark_of(ticket));
  count_waiting(watch.seconds());
}

void Node::advance() {
  if (transport_.node_count() == 1) return;
  if (inbox_) inbox_->advance();
  transport_.advance(transport_.mark());
}

}  // namespace caravan

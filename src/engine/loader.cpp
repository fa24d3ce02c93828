#include "engine/loader.h"

#include <algorithm>

#include "os/interrupt.h"
#include "os/resources.h"
#include "os/thread_pool.h"

namespace caravan {
namespace {

class Loader {
 public:
  Loader(const Checkpoint& checkpoint, const Program& program, uint32_t threads)
      : checkpoint_(checkpoint), program_(program), pool_(threads), buffers_(threads) {}

  void load_own(std::span<const Piece> pieces, Node& node) {
    pool_.run(pieces.size(), [&](uint32_t i, uint32_t thread) {
      read(pieces[i], buffers_[thread]);
      node.backend().load(pieces[i], buffers_[thread]);
    });
    for (const Piece& piece : pieces) node.count_loaded(piece.size);
  }

  void send(std::span<const Piece> pieces, Rank to, Transport& transport) {
    while (!pieces.empty()) {
      const size_t count = std::min(pieces.size(), buffers_.size());
      pool_.run(count, [&](uint32_t i, uint32_t /*thread*/) { read(pieces[i], buffers_[i]); });
      for (size_t i = 0; i < count; ++i) {
        transport.post_send(to, buffers_[i]);
        transport.wait();
      }
      pieces = pieces.subspan(count);
    }
  }

 private:
  void read(const Piece& piece, std::vector<std::byte>& out) const {
    throw_if_interrupted();
    const Weight& weight = program_[piece.weight];
    const Tensor& tensor = checkpoint_.tensors.at(weight.name);
    out.resize(piece.size.count);
    if (!weight.is_vector()) {
      return tensor.read(uint64_t{piece.matrix} * tensor.rows + piece.rows.begin, out);
    }
    std::vector<float> values(tensor.columns);
    tensor.read_values(piece.matrix, values);
    std::ranges::copy(std::as_bytes(std::span(values).subspan(piece.rows.begin, piece.rows.size())),
                      out.begin());
  }

  const Checkpoint& checkpoint_;
  const Program& program_;
  ThreadPool pool_;
  std::vector<std::vector<std::byte>> buffers_;
};

}  // namespace

// Reading and packing keep up with any disk long before this.
uint32_t loading_threads() { return std::min(usable_cores(), 16U); }

void load_weights(const Checkpoint& checkpoint, const Plan& plan, Node& own, Transport& transport,
                  uint32_t threads, const LoadProgress& progress) {
  const Program& program = *plan.program;
  std::vector<Assignment> assignments;
  for (const Rank rank : plan.cut.working) assignments.push_back(plan.assignment(rank));
  Bytes total;
  for (const Weight& weight : program.weights) total += checkpoint.tensors.at(weight.name).size();

  // Tensor by tensor, so that each part of the file is read once and all nodes pack at once.
  Loader loader(checkpoint, program, threads);
  Bytes done;
  for (uint32_t id = 0; id < program.weights.size(); ++id) {
    for (const Assignment& assignment : assignments) {
      const std::vector<Piece> pieces = pieces_of(assignment, WeightId{id});
      if (assignment.rank == Rank::coordinator) {
        loader.load_own(pieces, own);
      } else {
        loader.send(pieces, assignment.rank, transport);
      }
    }
    done += checkpoint.tensors.at(program.weights[id].name).size();
    if (progress) progress(done, total);
  }
}

}  // namespace caravan

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "base/wire.h"
#include "program/layout.h"
#include "program/pieces.h"
#include "support/expect_error.h"
#include "support/small_program.h"

namespace caravan {
namespace {

// One Assignment for each node of a cluster with a seeded shape and seeded shares.
std::vector<Assignment> seeded_cluster(uint32_t seed) {
  std::mt19937 random(seed);
  const auto up_to = [&](uint32_t most) { return 1 + static_cast<uint32_t>(random() % most); };
  const bool quantized = seed % 2 == 0;
  const auto length = [&] { return quantized ? 32 * up_to(40) : up_to(1300); };
  SmallShape shape{.width = length(), .hidden = length(), .kv_heads = up_to(5)};
  shape.heads = shape.kv_heads * up_to(4);
  shape.head_size = quantized ? 32 * up_to(3) : std::array{16U, 20U, 80U}.at(random() % 3);
  shape.vocabulary = up_to(3000);
  shape.type = quantized ? WeightType::q4_0 : WeightType::f16;
  const auto program = small_program(shape);

  std::vector<double> shares(up_to(12));
  for (double& share : shares) share = 0.1 * (up_to(4) - 1) * up_to(9);
  shares[random() % shares.size()] += 0.3;
  const Cut cut = cut_program(*program, shares);
  const uint32_t step_tokens = up_to(70);
  const Capacity capacity{up_to(300), up_to(3), step_tokens, up_to(step_tokens), CacheType::f16};
  std::vector<Assignment> cluster;
  for (size_t node = 0; node < shares.size(); ++node) {
    cluster.push_back({program, cut, rank_at(node), capacity});
    EXPECT_TRUE(shares[node] > 0 || !cut.works(rank_at(node)));
  }
  return cluster;
}

class SeededCut : public testing::TestWithParam<uint32_t> {
 protected:
  const std::vector<Assignment> cluster = seeded_cluster(GetParam());
  const Program& program = *cluster[0].program;
};

INSTANTIATE_TEST_SUITE_P(Seeds, SeededCut, testing::Range(0U, 30U));

TEST_P(SeededCut, LoadsEveryRowOnExactlyOneNode) {
  for (uint32_t id = 0; id < program.weights.size(); ++id) {
    const Weight& weight = program.weights[id];
    const Axis& axis = program[weight.axis];
    if (weight.reach == Reach::all || axis.readers) continue;
    std::vector<uint32_t> next_row(weight.matrices);
    for (const Assignment& node : cluster) {
      for (const Piece& piece : pieces_of(node, WeightId{id})) {
        ASSERT_EQ(piece.rows.begin, next_row.at(piece.matrix)) << weight.name;
        EXPECT_LE(piece.size.count, largest_piece(program).count);
        next_row[piece.matrix] = piece.rows.end;
      }
    }
    EXPECT_EQ(next_row, std::vector(weight.matrices, axis.length)) << weight.name;
  }
}

TEST_P(SeededCut, GivesWholeHeadsAndTheKeysThatTheyRead) {
  const auto keys = std::ranges::find(program.axes, "KV heads", &Axis::name);
  const auto keys_id = static_cast<AxisId>(keys - program.axes.begin());
  const AxisId queries_id = keys->readers.value();
  const uint32_t group = program[queries_id].heads() / keys->heads();
  uint32_t head = 0;
  for (const Assignment& node : cluster) {
    const auto holds = [&](AxisId axis, uint32_t index) {
      const Range blocks = node.blocks(axis, Reach::own);
      return Range{32 * blocks.begin, 32 * blocks.end}.contains(
          {index * keys->head_size, (index + 1) * keys->head_size});
    };
    for (uint32_t left = node.heads(queries_id).size(); left > 0; --left, ++head) {
      EXPECT_TRUE(holds(queries_id, head) && holds(keys_id, head / group));
      EXPECT_TRUE(node.heads(keys_id).contains({head / group, head / group + 1}));
    }
  }
  EXPECT_EQ(head, program[queries_id].heads());
}

// Bytes of a node's memory, and the operations during which they are in use.
struct Tenancy {
  uint64_t offset;
  uint64_t size;
  Range time{0, UINT32_MAX};
};

std::vector<Tenancy> tenancies(const Assignment& node, const Layout& layout, uint32_t threads) {
  const Program& program = *node.program;
  std::vector<Tenancy> all{{layout.thread_scratch, threads * layout.bytes_per_thread}};
  for (uint32_t id = 0; id < program.weights.size(); ++id) {
    const Weight& weight = program.weights[id];
    const Range held = node.held(weight);
    for (uint32_t matrix = 0; matrix < weight.matrices; ++matrix) {
      for (uint32_t block = held.begin; block < held.end; ++block) {
        all.push_back(
            {weight_offset(node, layout, WeightId{id}, matrix, block), held_block_bytes(weight)});
      }
    }
  }
  uint32_t last_attention = 0;
  for (uint32_t i = 0; i < program.operations.size(); ++i) {
    const auto* attend = std::get_if<Attend>(&program.operations[i]);
    if (attend == nullptr) continue;
    const uint32_t heads = node.heads(program[attend->keys].axis).size();
    all.push_back({layout.caches[i].offset, heads * layout.caches[i].head_bytes});
    last_attention = i;
  }
  const std::vector<Range> lifetimes = buffer_lifetimes(program);
  for (size_t id = 0; id < program.buffers.size(); ++id) {
    const Buffer& buffer = program.buffers[id];
    const uint64_t rows = uint64_t{buffer.rows_per_token} * (lifetimes[id].begin > last_attention
                                                                 ? node.capacity.step_outputs
                                                                 : node.capacity.step_tokens);
    const uint64_t row_bytes = buffer.storage == Storage::routing
                                   ? 4 * routing_words_per_slot
                                   : node.held(buffer).size() * item_bytes(buffer.storage);
    all.push_back({layout.buffers[id], rows * row_bytes, lifetimes[id]});
  }
  std::erase_if(all, [](const Tenancy& tenancy) { return tenancy.size == 0; });
  return all;
}

TEST_P(SeededCut, NothingAliveAtOneTimeOverlaps) {
  for (const Assignment& node : cluster) {
    const Layout layout = lay_out(node, {.threads = 3});
    if (!node.cut.works(node.rank)) {
      EXPECT_EQ(layout.total().count, 3 * layout.bytes_per_thread);
      continue;
    }
    const std::vector<Tenancy> all = tenancies(node, layout, 3);
    for (auto a = all.begin(); a != all.end(); ++a) {
      ASSERT_EQ(a->offset % cache_line_bytes, 0U);
      ASSERT_LE(a->offset + a->size, layout.total().count);
      const auto collides = [&](const Tenancy& b) {
        return a->time.begin < b.time.end && b.time.begin < a->time.end &&
               a->offset < b.offset + b.size && b.offset < a->offset + a->size;
      };
      ASSERT_TRUE(std::none_of(all.begin(), a, collides));
    }
  }
}

TEST(Program, GathersFourTimesALayerAndOnceForTheOutput) {
  const auto program = small_program({.type = WeightType::q4_0});
  const auto is_gather = [](const Operation& op) { return std::holds_alternative<Gather>(op); };
  EXPECT_EQ(std::ranges::count_if(program->operations, is_gather), 2 * 4 + 1);
}

std::vector<std::byte> on_the_wire(const Assignment& assignment) {
  std::vector<std::byte> bytes;
  WireWriter(bytes).put(assignment);
  return bytes;
}

Assignment from_the_wire(std::span<const std::byte> bytes) {
  WireReader reader(bytes);
  auto assignment = reader.take<Assignment>();
  reader.finish();
  return assignment;
}

TEST_P(SeededCut, CrossesTheWireUnchanged) {
  const Assignment& sent = cluster.back();
  const Assignment received = from_the_wire(on_the_wire(sent));
  EXPECT_EQ(on_the_wire(received), on_the_wire(sent));
  EXPECT_EQ(received.cut.shares, sent.cut.shares);
  EXPECT_EQ(lay_out(received, {1}).buffers, lay_out(sent, {1}).buffers);
}

TEST(Wire, RefusesShortAndLongMessagesAndImpossibleCounts) {
  std::vector<std::byte> bytes = on_the_wire(seeded_cluster(1)[0]);
  const auto refused = [&](size_t length) {
    return fails_with([&] { from_the_wire(std::span(bytes).first(length)); }, {"malformed"});
  };
  for (size_t length = 0; length < bytes.size(); length += 3) ASSERT_TRUE(refused(length));
  bytes.emplace_back();
  EXPECT_TRUE(refused(bytes.size()));
  std::fill_n(bytes.begin(), 4, std::byte{0xFF});
  EXPECT_TRUE(refused(bytes.size() - 1));
}

}  // namespace
}  // namespace caravan

#include "engine/stepper.h"

#include <gtest/gtest.h>

#include <map>
#include <numeric>
#include <random>
#include <thread>

#include "engine/allocations.h"
#include "engine/unbuffered_links.h"
#include "formats/recipe.h"
#include "model/model.h"
#include "model/random_weights.h"
#include "node/orders.h"
#include "program/validate.h"
#include "sample/candidates.h"
#include "sample/logits.h"
#include "sched/scheduler.h"

namespace caravan {
namespace {

using Kind = OutputWish::Kind;

constexpr std::array stepped_families{"llama",   "qwen3", "qwen3moe", "gemma2",
                                      "gptneox", "gpt2",  "gemma3",   "gpt-oss"};

ModelSpec stepped_spec(const std::string& family) {
  const bool experts = family == "qwen3moe" || family == "gpt-oss";
  return {.family = family,
          .layer_count = 4,
          .width = 96,
          .ffn_width = 352,
          .head_count = 4,
          .kv_head_count = 2,
          .head_size = 32,
          .vocabulary_size = 301,
          .trained_context = 256,
          .tied_output = family.starts_with("gemma"),
          .parallel_residual = family == "gptneox",
          .rope = {.values = family == "gpt2" ? 0U : 32U},
          .window_rope = {.values = family == "gemma3" ? 32U : 0U, .theta = 100},
          .windows = {20, 0, 20, 0},
          .expert_count = experts ? 4U : 0U,
          .active_expert_count = experts ? 2U : 0U};
}

// A model on the nodes of one Cut, each a thread.
class SteppedCluster {
 public:
  SteppedCluster(const Checkpoint& model, std::span<const StageShares> stages)
      : links(stages[0].proportions.size()) {
    plan.program = std::make_shared<const Program>(build_program(model, {256}));
    plan.cut = cut_program(*plan.program, stages);
    plan.capacity = {256, 4, 70, 6, CacheType::f16};
    for (size_t i = 0; i < stages[0].proportions.size(); ++i) {
      validate_assignment(plan.assignment(rank_at(i)), rank_at(i), plan.cut.stage_of.size());
      nodes_.push_back(std::make_unique<Node>(plan.assignment(rank_at(i)), NodeOptions(),
                                              links.end(rank_at(i))));
      load(model, *nodes_.back());
    }
    scheduler.emplace(plan.capacity, plan.program->windows);
    stepper.emplace(model, plan, *nodes_[0], links.end(Rank::coordinator));
    for (size_t i = 1; i < nodes_.size(); ++i) workers_.emplace_back([this, i] { work(i); });
  }
  ~SteppedCluster() {
    links.close();
    for (std::thread& worker : workers_) worker.join();
  }

  void finish(FunctionRef<void(OutputOwner, const StepOutput&)> on_output) {
    while (true) {
      while (stepper->in_flight() < stepper->limits().steps_in_flight) {
        const Step* step = scheduler->next(stepper->limits());
        if (step == nullptr) break;
        stepper->submit(*step);
        most_in_flight = std::max(most_in_flight, stepper->in_flight());
      }
      if (stepper->in_flight() == 0) return;
      stepper->collect([&](const std::optional<StepOutput>& output) {
        on_output(scheduler->deliver().value(), output.value());
      });
    }
  }

  UnbufferedLinks links;
  Plan plan;
  std::optional<Scheduler> scheduler;
  std::optional<Stepper> stepper;
  uint32_t most_in_flight = 0;

 private:
  static void load(const Checkpoint& model, Node& node) {
    const Program& program = *node.assignment().program;
    for (uint32_t id = 0; id < program.weights.size(); ++id) {
      const Tensor& tensor = model.tensors.at(program.weights[id].name);
      for (const Piece& piece : pieces_of(node.assignment(), WeightId{id})) {
        std::vector<float> values(tensor.columns);
        std::vector<std::byte> rows(piece.size.count);
        if (program.weights[id].is_vector()) {
          tensor.read_values(piece.matrix, values);
          std::memcpy(rows.data(), &values[piece.rows.begin], rows.size());
        } else {
          tensor.read(uint64_t{piece.matrix} * tensor.rows + piece.rows.begin, rows);
        }
        node.weights()->load(piece, rows);
      }
    }
  }

  void work(size_t node) {
    try {
      follow_orders(*nodes_[node], links.end(rank_at(node)));
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::node_lost) << error.what();
      links.close();
    }
  }

  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<std::thread> workers_;
};

Checkpoint stepped_model(const std::string& family, bool quantized) {
  const Checkpoint model = with_random_weights({.source = family, .spec = stepped_spec(family)});
  return quantized ? quantize_checkpoint(model, "q8_0") : model;
}

const std::array one_node{StageShares{{0, 4}, {1}}};

// Up to five stages, the last perhaps of the output alone, on nodes in any order, some idle.
std::vector<StageShares> seeded_stages(std::mt19937& random) {
  std::vector<StageShares> stages;
  uint32_t begin = 0;
  for (uint32_t end = 1; end <= 4; ++end) {
    if (random() % 2 == 0) stages.push_back({{std::exchange(begin, end), end}});
  }
  stages.push_back({{begin, 4}});
  std::vector<size_t> order(stages.size() + random() % 5);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random);
  for (StageShares& stage : stages) stage.proportions.resize(order.size());
  for (size_t i = 0; i < order.size(); ++i) {
    const size_t stage = i < stages.size() ? i : random() % (stages.size() + 1);
    if (stage < stages.size()) stages[stage].proportions[order[i]] = 1 + random() % 6;
  }
  return stages;
}

struct Answer {
  uint64_t hash;
  std::vector<float> values;  ///< A row, a hidden state, or each candidate's logit and token.
  bool operator==(const Answer&) const = default;
};

std::vector<float> flatten(std::span<const Candidate> candidates) {
  std::vector<float> values;
  for (const Candidate& candidate : candidates) {
    values.insert(values.end(), {candidate.logit, static_cast<float>(candidate.token)});
  }
  return values;
}

// Four sequences at once, each with a prompt of its own length and then three decoded tokens.
std::map<std::pair<uint32_t, uint32_t>, Answer> answers(SteppedCluster& cluster, uint32_t seed,
                                                        std::span<const OutputWish> wishes) {
  std::mt19937 random(seed);
  std::vector<uint32_t> lengths;
  for (const OutputWish& wish : wishes) {
    std::vector<TokenId> prompt(lengths.emplace_back(4 + random() % (lengths.empty() ? 200 : 50)));
    for (TokenId& token : prompt) token = random() % 301;
    const SequenceId id = cluster.scheduler->open();
    cluster.scheduler->set_wish(id, wish);
    cluster.scheduler->append(id, prompt, 1 + random() % 4);
  }
  std::map<std::pair<uint32_t, uint32_t>, Answer> all;
  cluster.finish([&](OutputOwner owner, const StepOutput& output) {
    const auto id = static_cast<uint32_t>(owner.sequence);
    Answer& answer = all[{id, owner.position}] = {output.row_hash, flatten(output.best)};
    answer.values.insert(answer.values.end(), output.row.begin(), output.row.end());
    answer.values.insert(answer.values.end(), output.hidden.begin(), output.hidden.end());
    if (owner.position + 1 >= lengths[id] && owner.position < lengths[id] + 2) {
      cluster.scheduler->append(owner.sequence, std::array{owner.position}, 1);
    }
  });
  for (uint32_t id = 0; id < wishes.size(); ++id) cluster.scheduler->close(SequenceId{id});
  return all;
}

const std::array mixed_wishes{OutputWish{Kind::row}, OutputWish{Kind::best, 40},
                              OutputWish{Kind::drawn, 0, 1.5F, 7}, OutputWish{Kind::hidden}};

class SeededPipeline : public testing::TestWithParam<uint32_t> {};

INSTANTIATE_TEST_SUITE_P(Families, SeededPipeline, testing::Range(0U, 16U));

TEST_P(SeededPipeline, AnyStagesAndSharesGiveTheBitsOfOneNodeWithoutBuffers) {
  const uint32_t seed = GetParam();
  const Checkpoint model = stepped_model(stepped_families.at(seed % 8), seed < 8);
  SteppedCluster alone(model, one_node);
  const auto expected = answers(alone, seed, mixed_wishes);
  ASSERT_GE(expected.size(), 16U);
  std::mt19937 random(seed);
  for (int round = 0; round < 3; ++round) {
    SteppedCluster cluster(model, seeded_stages(random));
    EXPECT_TRUE(answers(cluster, seed, mixed_wishes) == expected) << round;
    const std::vector<NodeReport> reports = cluster.stepper->reports();
    for (uint32_t node = 0; node < reports.size(); ++node) {
      EXPECT_EQ(reports[node].compute_seconds > 0, cluster.plan.cut.works(rank_at(node)));
    }
  }
}

TEST(Stepper, CandidatesAreThoseOfTheWholeRow) {
  const Checkpoint model = stepped_model("llama", true);
  SteppedCluster cluster(model, std::array{StageShares{{0, 4}, {1, 3, 2}}});
  const auto rows = answers(cluster, 1, std::array<OutputWish, 4>{});
  for (const auto& [place, answer] : answers(cluster, 1, mixed_wishes)) {
    const OutputWish& wish = mixed_wishes.at(place.first);
    if (candidate_count(wish) == 0) continue;
    const std::vector<float>& row = rows.at(place).values;
    EXPECT_EQ(answer.hash, hash_logits(row));
    std::vector<Candidate> sorted;
    for (TokenId id = 0; id < row.size(); ++id) sorted.push_back({row[id], id});
    std::sort(sorted.begin(), sorted.end());
    EXPECT_EQ(answer.values,
              flatten(wish.kind == Kind::best
                          ? std::span(sorted).first(40)
                          : select_candidates(wish, place.second + 1, row, 0, sorted)));
  }
}

TEST(Stepper, TheHiddenStateIsWhatTheOutputMatrixMultiplies) {
  for (const char* family : {"llama", "gptneox"}) {
    const Checkpoint model = stepped_model(family, false);
    SteppedCluster cluster(model, std::array{StageShares{{0, 4}, {1, 1}}});
    const auto rows = answers(cluster, 2, std::array{OutputWish{Kind::row}});
    for (const auto& [place, hidden] : answers(cluster, 2, std::array{OutputWish{Kind::hidden}})) {
      ASSERT_EQ(hidden.values.size(), 96U);
      std::vector<float> weights(96);
      for (const TokenId token : {0, 150, 300}) {
        model.tensors.at("output.weight").read_values(token, weights);
        EXPECT_NEAR(std::inner_product(weights.begin(), weights.end(), hidden.values.begin(), 0.0),
                    rows.at(place).values[token], 1e-4);
      }
    }
  }
}

// Decodes one token after a prompt, greedily.
void decode_one(SteppedCluster& cluster, SequenceId id) {
  cluster.scheduler->set_wish(id, {Kind::best, 1});
  cluster.scheduler->append(id, std::array{TokenId{5}}, 1);
  cluster.finish([](OutputOwner, const StepOutput& output) { ASSERT_EQ(output.best.size(), 1U); });
}

TEST(Stepper, ATokenCostsOneWriteForEachExchangeAnd36BytesABlock) {
  const Checkpoint model = stepped_model("llama", true);
  SteppedCluster cluster(model, std::array{StageShares{{0, 4}, {0, 1, 1}}});
  decode_one(cluster, cluster.scheduler->open());
  const auto sent = [&](uint32_t node) -> auto& { return cluster.links.end(rank_at(node)); };
  EXPECT_EQ(sent(0).writes, 2U);
  EXPECT_EQ(sent(1).writes, 4 * 4 + 1 + 1U);
  // Nine norms of 3 blocks with their squares; 4 blocks of heads and 11 hidden ones in each layer;
  // and from each node a hash, two counts and a candidate.
  EXPECT_EQ(sent(1).bytes + sent(2).bytes, 9 * 3 * 40 + 4 * (4 + 11) * 36 + 2 * 24U);
}

TEST(Stepper, APipelineKeepsAStepOnEachStageAndAllocatesNothing) {
  const Checkpoint model = stepped_model("qwen3moe", true);
  SteppedCluster cluster(
      model, std::array{StageShares{{0, 1}, {1, 0, 0, 0}}, StageShares{{1, 3}, {0, 1, 1, 0}},
                        StageShares{{3, 4}, {0, 0, 0, 1}}});
  const SequenceId id = cluster.scheduler->open();
  const std::vector<TokenId> prompt(150, 9);
  decode_one(cluster, id);
  const uint64_t before = allocation_count();
  cluster.scheduler->append(id, prompt, 0);
  for (int token = 0; token < 5; ++token) decode_one(cluster, id);
  EXPECT_EQ(allocation_count(), before);
  EXPECT_EQ(cluster.most_in_flight, 3U);

  const StepHistory history = cluster.stepper->history();
  for (const std::vector<StepCost>& costs : history.costs) {
    ASSERT_EQ(costs.size(), history.steps.size());
  }
  EXPECT_TRUE(history.steps.back().decodes());
  EXPECT_EQ(history.costs[3].back().sent_bytes, 24U);
}

TEST(Statistics, NameTheLinksASlowNodeOrComputing) {
  const Cut pair{.working = {rank_at(0), rank_at(1)},
                 .stages = {{{0, 4}, {rank_at(0), rank_at(1)}}}};
  const auto limit = [&](float first, float second) {
    const StepHistory history{{{2, 2, 20}}, {{{first, 100}}, {{second, 100}}}};
    const PerToken cost = per_token(history, std::array{size_t{0}});
    EXPECT_EQ(cost.nodes[0].sent_bytes, 50);
    EXPECT_EQ(cost.nodes[0].wait_seconds, 10 - first / 2);
    const Bottleneck found = find_bottleneck(cost, pair);
    return std::tuple(found.kind, index_of(found.node), std::lround(100 * found.share));
  };
  EXPECT_EQ(limit(19, 18), std::tuple(Bottleneck::Kind::computing, 0U, 95L));
  EXPECT_EQ(limit(7, 19), std::tuple(Bottleneck::Kind::slow_node, 1U, 60L));
  EXPECT_EQ(limit(7, 8), std::tuple(Bottleneck::Kind::links, 1U, 60L));
}

}  // namespace
}  // namespace caravan

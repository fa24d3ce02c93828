#include <gtest/gtest.h>

#include <cstdlib>
#include <map>

#include "engine/engine.h"
#include "engine/sim/sim_cluster.h"
#include "formats/recipe.h"
#include "model/random_weights.h"
#include "sample/logits.h"
#include "sample/sampler.h"

namespace caravan::sim {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t vocabulary_size = 97;
constexpr uint32_t new_tokens = 2;

// Thousands of jobs load it, so its weights are made only once.
Checkpoint in_memory(Checkpoint model) {
  for (auto& [name, tensor] : model.tensors) {
    const auto bytes = std::make_shared<std::vector<std::byte>>(tensor.size().count);
    tensor.read(0, *bytes);
    tensor.read = [bytes, row_bytes = tensor.row_bytes()](uint64_t row, std::span<std::byte> out) {
      std::copy_n(bytes->data() + row * row_bytes, out.size(), out.data());
    };
  }
  return model;
}

const Checkpoint& simulated_model() {
  static const Checkpoint model = [] {
    const ModelSpec spec{.family = "llama",
                         .layer_count = 3,
                         .width = 96,
                         .ffn_width = 128,
                         .head_count = 3,
                         .kv_head_count = 1,
                         .head_size = 32,
                         .vocabulary_size = vocabulary_size,
                         .trained_context = 64,
                         .rope = {.values = 32},
                         .windows = {20, 0, 0}};
    return in_memory(
        quantize_checkpoint(with_random_weights({.source = "seeded", .spec = spec}), "q4_0"));
  }();
  return model;
}

std::vector<NodeOptions> simulated_nodes(uint32_t count,
                                         Bytes coordinator_budget = unlimited_memory) {
  std::vector<NodeOptions> nodes(count, {.given_resources = NodeResources{.isa = "simulated"}});
  nodes[0].given_resources->budget = coordinator_budget;
  return nodes;
}

EngineOptions simulated_job(const Scenario& scenario, Split split) {
  EngineOptions options{.node = scenario.nodes[0],
                        .context = 64,
                        .sequences = 2,
                        .step_tokens = 24,
                        .step_outputs = 2};
  options.split = split;
  // A cache that outweighs the buffers which a coordinator needs for its workers.
  if (scenario.nodes[0].given_resources->budget < unlimited_memory) options.context = 16384;
  return options;
}

struct Answers {
  std::map<uint32_t, std::vector<TokenId>> tokens;
  std::map<uint32_t, std::vector<uint64_t>> hashes;

  friend bool operator==(const Answers&, const Answers&) = default;
};

// Two sampled answers at once, one of them to a prompt of two Steps.
Answers answer_two(Engine& engine) {
  Scheduler& scheduler = engine.scheduler();
  Sampler sampler({.seed = 5}, vocabulary_size);
  const SequenceId first = scheduler.open();
  const SequenceId second = scheduler.open();
  std::vector<TokenId> prompt(33);
  for (uint32_t i = 0; i < prompt.size(); ++i) prompt[i] = mix64(i) % vocabulary_size;
  scheduler.append(first, prompt, 1);
  scheduler.append(second, std::span(prompt).last(2), 1);

  Answers answers;
  const auto on_logits = [&](OutputOwner owner, std::span<const float> logits) {
    const uint32_t which = owner.sequence == first ? 0 : 1;
    const TokenId token = sampler.sample(logits, owner.position + 1);
    answers.tokens[which].push_back(token);
    answers.hashes[which].push_back(hash_logits(logits));
    if (answers.tokens[which].size() < new_tokens) scheduler.append(owner.sequence, {&token, 1}, 1);
  };
  while (engine.step(on_logits)) {
  }
  scheduler.close(first);
  scheduler.close(second);
  EXPECT_EQ(scheduler.pages_in_use(), 0);
  return answers;
}

const Answers& undisturbed() {
  static const Answers answers = [] {
    const Scenario alone{.nodes = simulated_nodes(1)};
    SimCluster cluster(alone);
    Engine engine(simulated_model(), cluster, simulated_job(alone, Split::tensor));
    engine.load({});
    return answer_two(engine);
  }();
  return answers;
}

struct Outcome {
  std::optional<Error> error;
  uint32_t recoveries = 0;
  size_t last_node_count = 0;
  uint64_t operations = 0;
};

// Runs a whole job. Whatever happens, it must answer as if nothing had, or fail naming a lost node.
Outcome simulate(const Scenario& scenario, Split split) {
  SimCluster cluster(scenario);
  Outcome outcome;
  const auto on_loss = [&](const Error& loss) {
    EXPECT_TRUE(cluster.struck().contains(loss.node())) << loss.what();
  };
  try {
    Engine engine(simulated_model(), cluster, simulated_job(scenario, split), {.on_loss = on_loss});
    engine.load({});
    EXPECT_TRUE(answer_two(engine) == undisturbed());
    const size_t reports = engine.reports().size();
    EXPECT_EQ(reports, engine.plan().nodes.size());
    outcome = {.recoveries = engine.recoveries(), .last_node_count = reports};
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::node_lost) << error.what();
    on_loss(error);
    outcome.error = error;
  }
  EXPECT_EQ(cluster.failures(), std::vector<std::string>());
  outcome.operations = cluster.operations();
  return outcome;
}

// A byte too little to do without workers.
Bytes coordinating_budget() {
  const Scenario scenario{.nodes = simulated_nodes(1, mebibytes(1000))};
  SimCluster cluster(scenario);
  const Engine alone(simulated_model(), cluster, simulated_job(scenario, Split::tensor));
  return {alone.plan().nodes[0].planned.count - 1};
}

class Recovery : public testing::TestWithParam<Split> {};

INSTANTIATE_TEST_SUITE_P(Splits, Recovery, testing::Values(Split::tensor, Split::pipeline));

TEST_P(Recovery, ASeedGivesTheSameRunEveryTime) {
  Scenario scenario{.seed = 3, .nodes = simulated_nodes(3)};
  // Late: while it loads, a coordinator looks for losses as often as its disk keeps it waiting.
  scenario.faults = {{simulate(scenario, GetParam()).operations * 3 / 4, 1}};
  const Outcome outcome = simulate(scenario, GetParam());
  EXPECT_EQ(outcome.recoveries, 1);
  EXPECT_EQ(simulate(scenario, GetParam()).operations, outcome.operations);
}

TEST_P(Recovery, EachOperationFailsInTurn) {
  Scenario scenario{.seed = 7, .nodes = simulated_nodes(3)};
  const uint64_t operations = simulate(scenario, GetParam()).operations;
  uint64_t recovered = 0;
  for (uint64_t operation = 0; operation < operations && !HasFailure(); ++operation) {
    SCOPED_TRACE(fmt::format("operation {}", operation));
    scenario.faults = {{operation, static_cast<uint32_t>(1 + operation % 2),
                        static_cast<Fault::Kind>(operation % 3)}};
    const Outcome outcome = simulate(scenario, GetParam());
    EXPECT_FALSE(outcome.error);
    recovered += outcome.recoveries;
  }
  // A node that has done its part may go unmissed.
  EXPECT_GT(recovered, operations * 3 / 4);
}

TEST(SimulatedCluster, TheJobWaitsForANodeThatItCannotDoWithout) {
  Scenario scenario{.nodes = simulated_nodes(2, coordinating_budget())};
  const uint64_t late = simulate(scenario, Split::automatic).operations * 3 / 4;
  scenario.faults = {{.operation = late, .node = 1, .returns_after = 50s}};
  EXPECT_EQ(simulate(scenario, Split::automatic).last_node_count, 2);

  scenario.faults[0].returns_after = 70s;
  const std::optional<Error> error = simulate(scenario, Split::automatic).error;
  ASSERT_TRUE(error);
  EXPECT_NE(std::string(error->what()).find("60 s"), std::string::npos) << error->what();
}

TEST_P(Recovery, AnIdleEngineTakesBackANodeThatReturns) {
  const Scenario scenario{.nodes = simulated_nodes(3), .faults = {{60, 2, Fault::Kind::kill, 5s}}};
  SimCluster cluster(scenario);
  Engine engine(simulated_model(), cluster, simulated_job(scenario, GetParam()));
  engine.load({});
  EXPECT_TRUE(answer_two(engine) == undisturbed());
  engine.tend();
  EXPECT_EQ(engine.plan().nodes.size(), 2);
  cluster.pause(5s);
  engine.tend();
  EXPECT_EQ(engine.plan().cut.working.size(), 3);
  EXPECT_TRUE(answer_two(engine) == undisturbed());
}

uint64_t number_in(const char* variable, uint64_t otherwise) {
  const char* text = std::getenv(variable);
  return text == nullptr ? otherwise : std::stoull(text);
}

TEST(SimulatedCluster, SeededSchedulesOfDelaysLossesAndReturns) {
  const uint64_t first = number_in("CARAVAN_FIRST_SCHEDULE", 0);
  const uint64_t count = number_in("CARAVAN_SCHEDULES", 40);
  const Bytes small = coordinating_budget();
  uint64_t recoveries = 0;
  uint64_t given_up = 0;
  for (uint64_t seed = first; seed < first + count && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("replay with CARAVAN_FIRST_SCHEDULE={}", seed));
    Dice dice(seed);
    const bool needs_workers = dice.one_in(4);
    const uint32_t workers = 1 + dice.below(4);
    Scenario scenario{seed, simulated_nodes(1 + workers, needs_workers ? small : unlimited_memory)};
    scenario.wire_capacity = size_t{512} << dice.below(10);
    for (uint32_t faults = dice.below(5); faults > 0; --faults) {
      Fault& fault =
          scenario.faults.emplace_back(Fault{dice.below(150 * workers), 1 + dice.below(workers),
                                             static_cast<Fault::Kind>(dice.below(3))});
      if (dice.one_in(2))
        fault.returns_after = std::chrono::seconds(dice.below(2) * dice.below(90));
    }
    const std::array splits{Split::automatic, Split::tensor, Split::pipeline};
    const Outcome outcome = simulate(scenario, splits[needs_workers ? 0 : dice.below(3)]);
    EXPECT_TRUE(needs_workers || !outcome.error);
    recoveries += outcome.recoveries;
    given_up += outcome.error ? 1 : 0;
  }
  fmt::print("{} schedules: {} recoveries, {} jobs without enough nodes\n", count, recoveries,
             given_up);
}

}  // namespace
}  // namespace caravan::sim

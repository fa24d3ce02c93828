#include "engine/service.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <filesystem>
#include <future>
#include <thread>

#include "base/mix.h"
#include "engine/allocations.h"
#include "engine/model_drafter.h"
#include "engine/sim/sim_cluster.h"
#include "formats/recipe.h"
#include "model/random_weights.h"
#include "os/disk.h"
#include "os/stopwatch.h"
#include "sched/ngram_drafter.h"
#include "support/expect_error.h"
#include "support/scratch_folder.h"
#include "text/small_vocabularies.h"

namespace caravan::served {
namespace {

using Finish = Generation::Finish;
using Phase = ServiceStatus::State;
using Tokens = std::vector<TokenId>;

constexpr uint32_t ids = 257;
constexpr uint32_t context = 160;

Checkpoint make_model(uint32_t vocabulary_size = ids) {
  const ModelSpec spec{.family = "llama",
                       .layer_count = 2,
                       .width = 64,
                       .ffn_width = 64,
                       .head_count = 2,
                       .kv_head_count = 2,
                       .head_size = 32,
                       .vocabulary_size = vocabulary_size,
                       .trained_context = context,
                       .rope = {.values = 32},
                       .windows = {40, 0}};
  return with_random_weights({.source = "seeded", .spec = spec});
}

Tokens text_of(uint32_t seed, uint32_t length) {
  Tokens text(length);
  for (uint32_t i = 0; i < length; ++i) text[i] = mix64(seed << 16 | i) % 256;
  return text;
}

// Greedy, drawn on the nodes, cut to the best, and with state, in turn.
GenerationRequest request_of(uint32_t seed, uint32_t prompt_length, uint32_t new_tokens) {
  GenerationRequest request{text_of(seed, prompt_length), new_tokens, {.seed = seed}, true};
  if (seed % 4 == 0) request.sampling.temperature = 0;
  if (seed % 4 == 1) request.sampling = {1.5F, 0, 1, 0, seed};
  if (seed % 4 == 3) {
    request.sampling.mirostat = 2;
    request.sampling.repeat_penalty = 1.3F;
  }
  request.ignore_end = seed % 4 != 1;
  request.hash_logits = true;
  return request;
}

sim::Scenario nodes(uint32_t count) {
  return {.nodes = std::vector<NodeOptions>(
              count, {.given_resources = NodeResources{.isa = "simulated"}})};
}

struct Rig {
  explicit Rig(EngineOptions options = {}, const sim::Scenario& scenario = nodes(1))
      : cluster(scenario), engine(model, cluster, settled(std::move(options), scenario)) {
    engine.load({});
  }

  static EngineOptions settled(EngineOptions options, const sim::Scenario& scenario) {
    options.node = scenario.nodes[0];
    options.context = context;
    if (options.split == Split::automatic) options.split = Split::tensor;
    return options;
  }

  Generation generate(const GenerationRequest& request, const GenerationListener& listener = {},
                      Drafter* drafter = nullptr) {
    return caravan::generate(engine, tokenizer, request, listener, drafter);
  }

  const Checkpoint model = make_model();
  const Tokenizer tokenizer = make_tokenizer(single_byte_vocabulary());
  sim::SimCluster cluster;
  Engine engine;
};

// On one node, with no batch mate, cache or draft.
Generation alone(const GenerationRequest& request, const GenerationListener& listener = {}) {
  return Rig().generate(request, listener);
}

void expect_as_alone(const Generation& answer, const GenerationRequest& request) {
  const Generation expected = alone(request);
  EXPECT_EQ(answer.tokens, expected.tokens);
  EXPECT_EQ(answer.logits_hash, expected.logits_hash);
  EXPECT_EQ(answer.finish, expected.finish);
}

template <class Result>
struct Ticket {
  Admission admission;
  std::future<Result> result;
};

class Running {
 public:
  explicit Running(Rig& rig, const ServiceOptions& options = {})
      : service(rig.engine, rig.tokenizer, options), thread_([this] { service.run(); }) {
    await([](const ServiceStatus& status) { return status.state == Phase::ready; });
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    service.stop();
    thread_.join();
    EXPECT_EQ(service.status().pages_in_use, 0U);
  }

  Ticket<Generation> submit(GenerationRequest request, GenerationListener progress = {}) {
    return ticket<Generation>([&](auto listener) {
      return service.submit(std::move(request), std::move(progress), std::move(listener));
    });
  }
  std::vector<float> embed(EmbeddingRequest request) {
    const auto send = [&](auto listener) { return service.submit(request, std::move(listener)); };
    return ticket<PooledEmbedding>(send).result.get().values;
  }

  /// The Service stands still until `resume`, so that what is submitted meanwhile starts together.
  void pause() {
    std::promise<void> paused;
    gate_ = {};
    const auto wait = [&paused, open = gate_.get_future().share()](const ScoredToken& /*token*/) {
      paused.set_value();
      open.wait();
    };
    std::future<void> has_paused = paused.get_future();
    submit(request_of(0, 1, 1), {.on_token = wait});
    has_paused.wait();
  }
  void resume() { gate_.set_value(); }

  std::vector<Generation> answer_together(const std::vector<GenerationRequest>& requests) {
    pause();
    std::vector<Ticket<Generation>> tickets;
    for (const GenerationRequest& request : requests) tickets.push_back(submit(request));
    resume();
    std::vector<Generation> answers;
    for (Ticket<Generation>& ticket : tickets) answers.push_back(ticket.result.get());
    return answers;
  }

  void await(const std::function<bool(const ServiceStatus&)>& condition) const {
    const Stopwatch watch;
    while (!condition(service.status())) {
      ASSERT_LT(watch.seconds(), 60) << service.status().problem;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  Service service;
  std::function<void()> on_failure;

 private:
  template <class Result, class Send>
  Ticket<Result> ticket(const Send& send) {
    const auto promise = std::make_shared<std::promise<Result>>();
    promises_.push_back(promise);
    std::future<Result> future = promise->get_future();
    return {send(RequestListener<Result>{
                [promise](Result result) { promise->set_value(std::move(result)); },
                [this, promise](const Error& e) {
                  if (on_failure) on_failure();
                  promise->set_exception(std::make_exception_ptr(e));
                }}),
            std::move(future)};
  }

  // ThreadSanitizer cannot see an exception's count of owners, so the test's thread is the last.
  std::vector<std::shared_ptr<void>> promises_;
  std::promise<void> gate_;
  std::thread thread_;
};

EngineOptions for_many(uint32_t sequences, Split split = Split::tensor) {
  EngineOptions options{.sequences = sequences, .step_tokens = 48, .step_outputs = sequences + 4};
  options.split = split;
  return options;
}

class Serving : public testing::TestWithParam<Split> {};

INSTANTIATE_TEST_SUITE_P(Splits, Serving, testing::Values(Split::tensor, Split::pipeline));

TEST_P(Serving, AnAnswerIsTheSameAmong32Others) {
  Rig rig(for_many(12, GetParam()), nodes(2));
  NgramDrafter drafter;
  Running running(rig, {.drafter = &drafter});
  std::vector<GenerationRequest> requests;
  for (uint32_t i = 0; i < 33; ++i)
    requests.push_back(request_of(i % 13, 1 + i * 7 % 90, 2 + i % 9));
  const std::vector<Generation> answers = running.answer_together(requests);
  for (size_t i = 0; i < answers.size(); ++i) expect_as_alone(answers[i], requests[i]);
  const ServiceCounters counters = running.service.status().counters;
  EXPECT_EQ(counters.completed, 34U);
  EXPECT_GT(counters.cached_tokens, 0U);
}

TEST_P(Serving, AnAnswerIsTheSameAfterEachKindOfPreemption) {
  const ScratchFolder folder;
  if (lives_in_memory(Descriptor(::open(folder.path().c_str(), O_RDONLY)).number())) {
    GTEST_SKIP() << "temporary files lie in memory here, where nothing is swapped to";
  }
  sim::Scenario scenario = nodes(2);
  for (NodeOptions& node : scenario.nodes) node.cache_folder = folder.path();
  for (const Bytes swap_space : {Bytes{}, mebibytes(1)}) {
    EngineOptions options = for_many(4, GetParam());
    options.share_cache = true;
    options.cache_positions = 192;
    options.swap_space = swap_space;
    Rig rig(options, scenario);
    Running running(rig);
    const std::vector requests{request_of(4, 20, 120), request_of(2, 9, 110),
                               request_of(3, 30, 70)};
    const std::vector<Generation> answers = running.answer_together(requests);
    for (size_t i = 0; i < answers.size(); ++i) expect_as_alone(answers[i], requests[i]);
    const ServiceCounters counters = running.service.status().counters;
    EXPECT_GT(counters.preemptions, 0U);
    EXPECT_EQ(counters.swaps, swap_space.count == 0 ? 0 : counters.preemptions);
    EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  }
}

TEST_P(Serving, F38AnAnswerIsTheSameFromThePrefixCache) {
  Rig rig(for_many(2, GetParam()), nodes(2));
  Running running(rig);
  const GenerationRequest a = request_of(4, 70, 6);
  GenerationRequest next_turn = a;
  for (const TokenId token : alone(a).tokens) next_turn.prompt.push_back(token);
  next_turn.prompt.push_back(9);
  const std::vector<std::pair<GenerationRequest, uint32_t>> cached_tokens{
      {a, 0}, {a, 69}, {request_of(4, 45, 6), 44}, {request_of(8, 20, 6), 0}, {next_turn, 75}};
  for (const auto& [request, cached] : cached_tokens) {
    const Generation answer = running.submit(request).result.get();
    expect_as_alone(answer, request);
    EXPECT_EQ(answer.cached_tokens, cached);
  }
}

TEST(Service, AFailureOrACancellationEndsOnlyItsOwnRequest) {
  Rig rig(for_many(4));
  Running running(rig);
  running.pause();
  auto thrower = running.submit(request_of(2, 5, 50), {.on_token = [](auto&) { fail("no way"); }});
  GenerationRequest dead_end = request_of(2, 5, 50);
  dead_end.sampling.banned.resize(ids);
  for (TokenId id = 0; id < ids; ++id) dead_end.sampling.banned[id] = id;
  auto stuck = running.submit(dead_end);
  Ticket<Generation> leaver;
  leaver =
      running.submit(request_of(4, 5, 50),
                     {.on_token = [&](auto&) { running.service.cancel(*leaver.admission.id); }});
  auto ordinary = running.submit(request_of(3, 5, 20));
  auto queued = running.submit(request_of(3, 5, 20));
  running.service.cancel(*queued.admission.id);
  running.resume();

  EXPECT_TRUE(fails_with([&] { thrower.result.get(); }, {"no way"}));
  EXPECT_THROW(stuck.result.get(), Error);
  const Generation left = leaver.result.get();
  EXPECT_EQ(std::pair(left.finish, left.tokens.size()), std::pair(Finish::cancelled, size_t{1}));
  EXPECT_TRUE(queued.result.get().tokens.empty());
  expect_as_alone(ordinary.result.get(), request_of(3, 5, 20));
  const ServiceCounters counters = running.service.status().counters;
  EXPECT_EQ(std::tuple(counters.failed, counters.cancelled), std::tuple(2U, 2U));
}

TEST(Service, SaysWhyItRefusesAndDrainsWhatItTook) {
  Rig rig(for_many(1));
  EXPECT_EQ(Service(rig.engine, {}).submit(request_of(1, 1, 1), {}, {}).refusal,
            Rejection::loading);
  Running running(rig, {.queue_length = 1});
  EXPECT_TRUE(fails_with([&] { running.submit(request_of(1, 161, 1)); }, {"161", "160"}));
  running.pause();
  auto taken = running.submit(request_of(2, 5, 9));
  EXPECT_EQ(running.submit(request_of(1, 1, 1)).admission.refusal, Rejection::queue_full);
  running.service.drain();
  EXPECT_EQ(running.submit(request_of(1, 1, 1)).admission.refusal, Rejection::draining);
  running.resume();
  EXPECT_EQ(taken.result.get().tokens.size(), 9U);
  running.await([](const ServiceStatus& status) { return status.state == Phase::stopped; });
}

TEST(Service, TakesRequestsOnceItSaysThatItIsReady) {
  Rig rig(for_many(1));
  Service service(rig.engine, {});
  GenerationRequest unknown_id = request_of(1, 1, 1);
  unknown_id.sampling.allowed = {ids};
  size_t tokens = 0;
  service.run([&] {
    EXPECT_TRUE(fails_with([&] { service.submit(unknown_id, {}, {}); }, {"allowed_token_ids"}));
    const auto count = [&](const Generation& answer) { tokens = answer.tokens.size(); };
    EXPECT_TRUE(service.submit(request_of(2, 5, 3), {}, {.on_done = count}).id);
    service.drain();
  });
  EXPECT_EQ(tokens, 3U);
}

TEST(Service, AMeanEmbeddingIsTheMeanOfItsPrefixesLastOnes) {
  Rig rig(for_many(2), nodes(2));
  Running running(rig);
  const std::vector<float> mean = running.embed({text_of(1, 9), Pooling::mean, false});
  ASSERT_EQ(mean.size(), 64U);
  std::vector<double> sums(64);
  for (uint32_t length = 1; length <= 9; ++length) {
    const std::vector<float> last = running.embed({text_of(1, length), Pooling::last, false});
    for (size_t i = 0; i < 64; ++i) sums[i] += last.at(i);
  }
  double squares = 0;
  for (const float value : running.embed({text_of(1, 9)})) squares += value * value;
  EXPECT_NEAR(squares, 1, 1e-5);
  for (size_t i = 0; i < 64; ++i) EXPECT_FLOAT_EQ(mean[i], sums[i] / 9);
}

TEST(Service, F18WithoutAHomeForTheModelRequestsFailUntilTheNodeIsBack) {
  sim::Scenario scenario = nodes(2);
  EngineOptions options = for_many(2);
  options.return_timeout = std::chrono::seconds(1);
  options.shares = {0, 1};
  // Their cache outweighs the buffers that the coordinator needs for its worker.
  options.sequences = 64;
  scenario.nodes[0].given_resources->budget =
      Rig(options, scenario).engine.plan().nodes[0].planned + kibibytes(256);
  const uint64_t loaded = Rig(options, scenario).cluster.operations();
  scenario.faults = {{loaded + 150, 1, sim::Fault::Kind::kill, std::chrono::seconds(3)}};
  Rig rig(options, scenario);
  const std::string worker = rig.engine.resources()[1].name;
  std::promise<void> observed;
  const std::shared_future<void> go_on = observed.get_future();
  rig.engine.recovery_listener().on_waiting = [&](auto&, auto) { go_on.wait(); };
  Running running(rig, {.tend_interval = std::chrono::milliseconds(1)});
  running.on_failure = [&] { rig.cluster.pause(std::chrono::seconds(3)); };

  auto doomed = running.submit(request_of(4, 5, 150));
  running.await([&](auto& now) { return now.state == Phase::unavailable; });
  EXPECT_EQ(running.service.status().lost_nodes, std::vector{worker});
  EXPECT_EQ(running.submit(request_of(1, 1, 1)).admission.refusal, Rejection::unavailable);
  observed.set_value();
  EXPECT_TRUE(fails_with([&] { doomed.result.get(); }, {worker}));
  running.await([](const ServiceStatus& status) { return status.state == Phase::ready; });
  EXPECT_TRUE(running.service.status().lost_nodes.empty());
  expect_as_alone(running.submit(request_of(4, 5, 9)).result.get(), request_of(4, 5, 9));
}

TEST(Generator, LogProbabilitiesFollowTheirDefinitionInAnswerAndPrompt) {
  GenerationRequest request = request_of(2, 3, 5);
  request.logprobs = 2;
  std::vector<float> row;
  std::vector<float> scores;
  const auto check = [&](const ScoredToken& scored) {
    double total = 0;
    for (const float logit : row) total += std::exp(logit);
    EXPECT_NEAR(scored.log_probability.value(), row[scored.token] - std::log(total), 1e-5);
    ASSERT_EQ(scored.alternatives.size(), 2U);
    EXPECT_EQ(row[scored.alternatives[0].token], std::ranges::max(row));
    scores.push_back(*scored.log_probability);
  };
  const Tokens answer =
      alone(request, {.on_logits = [&](auto logits) { row.assign(logits.begin(), logits.end()); },
                      .on_token = check})
          .tokens;

  request.prompt.insert(request.prompt.end(), answer.begin(), answer.end());
  request.prompt_logprobs = 0;
  for (const uint32_t max_tokens : {0, 2}) {
    request.max_tokens = max_tokens;
    std::vector<float> echoed;
    const auto echo = [&](auto& scored) { echoed.push_back(scored.log_probability.value_or(1)); };
    EXPECT_EQ(alone(request, {.on_prompt_token = echo}).tokens.size(), max_tokens);
    ASSERT_EQ(echoed.size(), 8U);
    EXPECT_EQ(echoed[0], 1);
    EXPECT_EQ(std::vector(echoed.begin() + 3, echoed.end()), scores);
  }
}

TEST(Generator, StopsAtATokenOrAStringAndNamesIt) {
  GenerationRequest request = request_of(2, 3, 8);
  request.prompt = {'a', 'b', 'c'};
  for (TokenId id = 0; id < 256; ++id) {
    if (id < 'a' || id > 'z') request.sampling.banned.push_back(id);
  }
  std::string text;
  const GenerationListener listener{.on_text = [&](std::string_view more) { text += more; }};
  const Tokens all = alone(request, listener).tokens;
  const std::string whole = std::exchange(text, "");
  ASSERT_EQ(whole.size(), 8U);

  request.stops = {whole.substr(2, 3)};
  request.keep_stop = true;
  EXPECT_EQ(alone(request, listener).stop_string, request.stops[0]);
  EXPECT_EQ(text, whole.substr(0, whole.find(request.stops[0]) + 3));

  request.stops.clear();
  request.stop_tokens = {all[0], all[4]};
  EXPECT_EQ(alone(request).stop_token, all[0]);
  request.min_tokens = 4;
  EXPECT_EQ(alone(request).tokens, Tokens(all.begin(), all.begin() + 4));
}

TEST(Generator, AShiftGoesOnAsAFreshRunOnWhatIsLeft) {
  GenerationRequest request = request_of(4, 150, 30);
  request.context_shift = true;
  request.keep = 10;
  const Generation shifted = alone(request);
  ASSERT_EQ(std::tuple(shifted.tokens.size(), shifted.context_shifts), std::tuple(30U, 1U));
  // The eleventh new token has no place, so 75 of the 150 after the kept ones go.
  GenerationRequest rest = request_of(4, 150, 19);
  rest.prompt.insert(rest.prompt.end(), shifted.tokens.begin(), shifted.tokens.begin() + 11);
  rest.prompt.erase(rest.prompt.begin() + 10, rest.prompt.begin() + 85);
  EXPECT_EQ(alone(rest).tokens, Tokens(shifted.tokens.begin() + 11, shifted.tokens.end()));
}

// Knows the answer and is sure of it, but gets every seventh token wrong.
class Oracle final : public Drafter, public Draft {
 public:
  Oracle(Tokens answer, size_t prompt) : answer_(std::move(answer)), prompt_(prompt) {}

  std::unique_ptr<Draft> begin(const SamplerSettings& /*sampling*/) override {
    auto draft = std::make_unique<Oracle>(answer_, prompt_);
    for (size_t i = 6; i < answer_.size(); i += 7) draft->answer_[i] = (answer_[i] + 1) % ids;
    return draft;
  }
  std::span<const float> chances(std::span<const TokenId> /*text*/) override { return sure_; }
  std::span<const TokenId> guess(std::span<const TokenId> text, uint32_t count) override {
    const size_t done = std::min(text.size() - std::min(text.size(), prompt_), answer_.size());
    return std::span(answer_).subspan(done, std::min<size_t>(count, answer_.size() - done));
  }

 private:
  Tokens answer_;
  size_t prompt_;
  std::array<float, 4> sure_{1, 1, 1, 1};
};

TEST_P(Serving, GuessesChangeNothingEvenAcrossARecovery) {
  const uint64_t loaded = Rig(for_many(1, GetParam()), nodes(2)).cluster.operations();
  for (uint32_t seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(seed);
    GenerationRequest request = request_of(seed, seed < 4 ? 20 : 140, 40);
    request.ignore_end = true;
    request.context_shift = seed > 5;
    if (seed == 2) request.sampling.grammar = Grammar::regex("([a-f]{2}[0-9] )+");
    Oracle oracle(alone(request).tokens, request.prompt.size());
    sim::Scenario scenario = nodes(2);
    scenario.faults = {{loaded + 4 + seed, 1}};
    Rig rig(for_many(1, GetParam()), scenario);
    const Generation answer = rig.generate(request, {}, &oracle);
    expect_as_alone(answer, request);
    EXPECT_GT(answer.accepted_draft_tokens, 0U);
    EXPECT_EQ(rig.engine.recoveries(), 1U);
    EXPECT_EQ(rig.engine.scheduler().pages_in_use(), 0U);
  }
}

TEST(ModelDrafter, AModelGuessesItsOwnSampledAnswerWithoutAllocating) {
  Rig rig(for_many(1));
  ModelDrafter drafter(make_model(), rig.model, Rig::settled({}, nodes(1)));
  drafter.load({});
  const GenerationRequest request = request_of(2, 10, 40);
  std::vector<uint64_t> counts;
  counts.reserve(40);
  const Generation answer = rig.generate(
      request, {.on_token = [&](auto&) { counts.push_back(allocation_count()); }}, &drafter);
  EXPECT_EQ(counts.back(), counts.front());
  expect_as_alone(answer, request);
  EXPECT_GT(answer.draft_tokens, 0U);
  EXPECT_EQ(answer.accepted_draft_tokens, answer.draft_tokens);
  EXPECT_TRUE(fails_with([&] { const ModelDrafter other(make_model(300), rig.model, {}); },
                         {"vocabularies differ", "300", "257"}));
}

}  // namespace
}  // namespace caravan::served

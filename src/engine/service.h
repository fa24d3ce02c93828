#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/generate.h"

namespace caravan {

enum class RequestId : uint64_t {};

/// Any may be empty. They are called on the thread in `Service::run`, and must not block:
/// all requests wait meanwhile. They may call the Service. One that throws fails its own request.
/// Each request that was taken ends in exactly one call of `on_done` or `on_error`, after which its
/// listener is destroyed.
template <class Result>
struct RequestListener {
  std::function<void(Result result)> on_done;
  std::function<void(const Error& error)> on_error;
};

enum class Pooling { mean, last };

struct EmbeddingRequest {
  std::vector<TokenId> tokens;
  Pooling pooling = Pooling::mean;
  bool normalize = true;  ///< To a length of 1.
};

/// Of the last norm's output.
struct PooledEmbedding {
  std::vector<float> values;  ///< Empty if the request was cancelled.
  uint32_t prompt_tokens = 0;
};

enum class Rejection { queue_full, loading, unavailable, draining };

/// The answer to `submit`: one of the two is set. A refused request's listener is never called.
struct Admission {
  std::optional<RequestId> id;
  std::optional<Rejection> refusal;
};

struct ServiceOptions {
  uint32_t queue_length = 256;  ///< Requests that may wait, beside `Capacity::sequences` that run.
  /// How often an idle Service looks after its nodes, and an unavailable one tries to recover.
  std::chrono::milliseconds tend_interval = std::chrono::milliseconds(250);
  bool reuse_prefixes = true;
  Drafter* drafter = nullptr;  ///< For speculation. It must outlive the Service.
};

/// Totals since the start.
struct ServiceCounters {
  uint64_t completed = 0;  ///< Requests, as are the next three.
  uint64_t failed = 0;
  uint64_t cancelled = 0;
  uint64_t refused = 0;
  uint64_t prompt_tokens = 0;  ///< Of requests that have ended, as are the next four.
  uint64_t cached_tokens = 0;
  uint64_t generated_tokens = 0;
  uint64_t draft_tokens = 0;
  uint64_t accepted_draft_tokens = 0;
  uint64_t steps = 0;
  uint64_t preemptions = 0;
  uint64_t swaps = 0;  ///< The pre-emptions whose pages went to disk.
  uint64_t recoveries = 0;
  double busy_seconds = 0;
};

struct ServiceStatus {
  /// While `recovering`, requests are taken and wait. In the other states but `ready` they are
  /// refused.
  enum class State { loading, ready, recovering, unavailable, stopped };

  State state = State::loading;
  bool draining = false;
  std::string problem;                  ///< Why it is recovering or unavailable.
  std::vector<std::string> lost_nodes;  ///< Those of the first plan that are missing now.
  std::shared_ptr<const Plan> plan;     ///< Never null. Its `resources` name the nodes.
  /// One for each node of the plan, from when the Service was last idle; empty until then.
  std::vector<NodeReport> reports;

  uint32_t running = 0;
  uint32_t waiting = 0;
  uint32_t pages = 0;
  uint32_t pages_in_use = 0;  ///< By running requests.
  uint32_t pages_cached = 0;  ///< Free, but kept for their prefix.
  ServiceCounters counters;
};

/// Many requests at once on one Engine. No request changes another's answer, or fails because of
/// it. Any thread may call any method, but only one calls `run`.
class Service {
 public:
  /// The Engine is planned, and need not be loaded yet. It must outlive the Service, and is the
  /// Service's alone during `run`. Its `step_outputs` should be at least its `sequences`.
  Service(Engine& engine, std::optional<Tokenizer> tokenizer, const ServiceOptions& options = {});
  /// Only while `run` is not running.
  ~Service();

  /// What it allocates beside the Engine, for `EngineOptions::reserved`. Grammars are not counted.
  static Bytes memory(const ModelSpec& spec, const EngineOptions& engine,
                      const ServiceOptions& options);

  /// Call it once, on the thread that loaded the Engine; until then the state is `loading`. Returns
  /// when `drain` or `stop` is through. If the Engine fails for good, it fails all requests and
  /// throws that error. `on_ready` is called as soon as requests are taken.
  void run(const std::function<void()>& on_ready = {});

  /// Both throw `ErrorKind::bad_input` for a request that can never run, as `check_prompt` does.
  Admission submit(GenerationRequest request, GenerationListener progress,
                   RequestListener<Generation> listener);
  Admission submit(EmbeddingRequest request, RequestListener<PooledEmbedding> listener);

  /// The request ends within a Step, with `on_done` and `Finish::cancelled`. Does nothing if it has
  /// ended already.
  void cancel(RequestId id);
  /// Refuses new requests, and lets `run` return once the others have ended.
  void drain();
  /// The same, but cancels the others.
  void stop();

  ServiceStatus status() const;
  uint32_t context() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace caravan

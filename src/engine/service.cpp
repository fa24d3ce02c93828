#include "engine/service.h"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <utility>

#include "engine/service_request.h"
#include "model/model.h"
#include "os/interrupt.h"

namespace caravan {

class Service::State {
 public:
  State(Engine& engine, std::optional<Tokenizer> tokenizer, const ServiceOptions& options)
      : engine_(engine),
        options_(options),
        capacity_(engine.plan().capacity),
        lexicon_(engine.checkpoint(), std::move(tokenizer)),
        batch_(engine) {
    for (const NodeResources& node : engine.resources()) first_nodes_.push_back(node.name);
    status_.plan = std::make_shared<const Plan>(engine.plan());
  }

  uint32_t context() const { return capacity_.context; }
  uint32_t vocabulary_size() const { return lexicon_.size(); }

  ServiceStatus status() const {
    const std::lock_guard lock(mutex_);
    ServiceStatus status = status_;
    status.waiting += arrived_.size();
    return status;
  }

  Admission submit(std::unique_ptr<ServiceRequest> request) {
    const std::lock_guard lock(mutex_);
    if (const std::optional<Rejection> refusal = reason_to_refuse()) {
      ++status_.counters.refused;
      return {.refusal = refusal};
    }
    request->id = RequestId{++last_id_};
    arrived_.push_back(std::move(request));
    wake_.notify_one();
    return {.id = arrived_.back()->id};
  }

  /// All requests, if none is named.
  void cancel(std::optional<RequestId> id) {
    const std::lock_guard lock(mutex_);
    for (const Requests* list : {&arrived_, &requests_}) {
      for (const auto& request : *list) {
        if (!id || request->id == *id) request->cancelled = true;
      }
    }
  }

  void drain() {
    const std::lock_guard lock(mutex_);
    status_.draining = true;
    wake_.notify_one();
  }

  void run(const std::function<void()>& on_ready) {
    if (options_.reuse_prefixes) engine_.scheduler().reuse_prefixes();
    const RecoveryListener outer = engine_.recovery_listener();
    follow_recoveries(outer);
    note_plan();
    std::exception_ptr failure;
    try {
      if (on_ready) on_ready();
      while (!drained()) take_turn();
    } catch (...) {
      failure = std::current_exception();
    }
    set_state(Phase::stopped, failure ? error_of(failure).what() : "");
    engine_.recovery_listener() = outer;
    if (!failure) return;
    // What ends the service, such as a model's file that changed, is no request's fault.
    const Error error = error_of(failure);
    fail_all(error.kind() == ErrorKind::bad_input
                 ? std::make_exception_ptr(Error(ErrorKind::internal, error.what()))
                 : failure);
    std::rethrow_exception(failure);
  }

 private:
  using Phase = ServiceStatus::State;
  using Requests = std::list<std::unique_ptr<ServiceRequest>>;

  std::optional<Rejection> reason_to_refuse() const {
    if (status_.draining || status_.state == Phase::stopped) return Rejection::draining;
    if (status_.state == Phase::loading) return Rejection::loading;
    if (status_.state == Phase::unavailable) return Rejection::unavailable;
    if (requests_.size() + arrived_.size() >= size_t{capacity_.sequences} + options_.queue_length) {
      return Rejection::queue_full;
    }
    return std::nullopt;
  }

  bool drained() const {
    const std::lock_guard lock(mutex_);
    return status_.draining && requests_.empty() && arrived_.empty() && (broken_ || !stepping_);
  }

  void take_turn() {
    try {
      if (broken_) {
        rest();
        if (!drained()) engine_.recover();
        broken_ = false;
      } else {
        work();
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::node_lost || !engine_.can_recover()) throw;
      broken_ = true;
      stepping_ = false;
      set_state(Phase::unavailable, error.what(), error.node());
      fail_all(std::current_exception());
    }
  }

  void work() {
    take_arrivals();
    end_those_over();
    start_waiting();
    const Stopwatch watch;
    stepping_ = batch_.advance();
    if (stepping_) {
      const std::lock_guard lock(mutex_);
      ++status_.counters.steps;
      status_.counters.busy_seconds += watch.seconds();
      reports_are_stale_ = true;
    }
    end_those_over();
    if (!stepping_ && requests_.empty()) idle();
  }

  void idle() {
    if (std::exchange(reports_are_stale_, false)) {
      std::vector<NodeReport> reports = engine_.reports();
      const std::lock_guard lock(mutex_);
      status_.reports = std::move(reports);
    }
    if (rest()) engine_.tend();
  }

  // True if nothing came.
  bool rest() {
    throw_if_interrupted();
    std::unique_lock lock(mutex_);
    return !wake_.wait_for(lock, options_.tend_interval,
                           [&] { return status_.draining || !arrived_.empty(); });
  }

  void take_arrivals() {
    const std::lock_guard lock(mutex_);
    status_.waiting += arrived_.size();
    requests_.splice(requests_.end(), arrived_);
  }

  void start_waiting() {
    const ServiceRequest::Tools tools{lexicon_, capacity_.context, engine_.checkpoint().spec.width,
                                      options_.drafter};
    uint32_t running = 0;
    for (const auto& request : requests_) {
      if (running++ == capacity_.sequences) break;
      if (!request->started() && !request->over()) request->start(tools, batch_);
    }
    const std::lock_guard lock(mutex_);
    count_load();
  }

  // The status has a request's end before its listener hears of it.
  void end_those_over() {
    Requests ended;
    {
      const std::lock_guard lock(mutex_);
      for (auto next = requests_.begin(); next != requests_.end();) {
        const auto request = next++;
        if (!(*request)->over()) continue;
        (*request)->end(batch_, status_.counters);
        ended.splice(ended.end(), requests_, request);
      }
      count_load();
    }
    for (; !ended.empty(); ended.pop_front()) ended.front()->tell();
  }

  void fail_all(const std::exception_ptr& failure) {
    take_arrivals();
    for (const auto& request : requests_) request->fail(failure);
    end_those_over();
  }

  void count_load() {
    status_.running = std::ranges::count_if(requests_, [](auto& some) { return some->started(); });
    status_.waiting = requests_.size() - status_.running;
    const SchedulerStatus scheduler = engine_.scheduler().status();
    status_.pages = scheduler.pages;
    status_.pages_in_use = scheduler.pages_in_use;
    status_.pages_cached = scheduler.pages_cached;
    status_.counters.preemptions = scheduler.preemptions;
    status_.counters.swaps = scheduler.swaps;
  }

  void set_state(Phase state, const std::string& problem, const std::string& lost_node = {}) {
    const std::lock_guard lock(mutex_);
    status_.state = state;
    status_.problem = problem;
    std::vector<std::string>& lost = status_.lost_nodes;
    if (!lost_node.empty() && std::ranges::count(lost, lost_node) == 0) lost.push_back(lost_node);
  }

  void note_plan() {
    auto plan = std::make_shared<const Plan>(engine_.plan());
    std::vector<std::string> lost = first_nodes_;
    for (const NodeResources& node : plan->resources) std::erase(lost, node.name);
    reports_are_stale_ = true;
    const std::lock_guard lock(mutex_);
    status_.state = Phase::ready;
    status_.problem.clear();
    status_.lost_nodes = std::move(lost);
    status_.plan = std::move(plan);
    status_.reports.clear();
    status_.counters.recoveries = engine_.recoveries();
  }

  void follow_recoveries(const RecoveryListener& outer) {
    RecoveryListener& listener = engine_.recovery_listener();
    listener.on_loss = [this, &outer](const Error& loss) {
      set_state(broken_ ? Phase::unavailable : Phase::recovering, loss.what(), loss.node());
      if (outer.on_loss) outer.on_loss(loss);
    };
    listener.on_waiting = [this, &outer](const Error& refusal, std::chrono::milliseconds at_most) {
      set_state(Phase::unavailable, refusal.what());
      if (outer.on_waiting) outer.on_waiting(refusal, at_most);
    };
    listener.on_recovered = [this, &outer] {
      note_plan();
      if (outer.on_recovered) outer.on_recovered();
    };
  }

  Engine& engine_;
  const ServiceOptions options_;
  const Capacity capacity_;
  Lexicon lexicon_;
  std::vector<std::string> first_nodes_;
  bool broken_ = false;    ///< The Engine has thrown, and must `recover`.
  bool stepping_ = false;  ///< Steps may be under way.
  bool reports_are_stale_ = true;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  ServiceStatus status_;
  uint64_t last_id_ = 0;
  Requests arrived_;
  /// Oldest first, so those that run lead. The thread in `run` reads it without the mutex, and
  /// alone changes it.
  Requests requests_;
  TaskBatch batch_;
};

Service::Service(Engine& engine, std::optional<Tokenizer> tokenizer, const ServiceOptions& options)
    : state_(std::make_unique<State>(engine, std::move(tokenizer), options)) {}

Service::~Service() = default;

Bytes Service::memory(const ModelSpec& spec, const EngineOptions& engine,
                      const ServiceOptions& options) {
  constexpr uint64_t sampler_bytes_per_id = 12;
  constexpr uint64_t index_bytes_per_id = 40;
  const uint64_t text_bytes = engine.context.value_or(default_context(spec)) * sizeof(TokenId);
  // A running request has its prompt, its text, its answer and its sampler's history.
  return {engine.sequences * (4 * text_bytes + sampler_bytes_per_id * spec.vocabulary_size) +
          options.queue_length * text_bytes + index_bytes_per_id * spec.vocabulary_size};
}

void Service::run(const std::function<void()>& on_ready) { state_->run(on_ready); }

Admission Service::submit(GenerationRequest request, GenerationListener progress,
                          RequestListener<Generation> listener) {
  check_request(request, context(), state_->vocabulary_size());
  return state_->submit(
      ServiceRequest::of(std::move(request), std::move(progress), std::move(listener)));
}

Admission Service::submit(EmbeddingRequest request, RequestListener<PooledEmbedding> listener) {
  check_prompt(request.tokens, context(), state_->vocabulary_size());
  return state_->submit(ServiceRequest::of(std::move(request), std::move(listener)));
}

void Service::cancel(RequestId id) { state_->cancel(id); }

void Service::drain() { state_->drain(); }

void Service::stop() {
  state_->drain();
  state_->cancel(std::nullopt);
}

ServiceStatus Service::status() const { return state_->status(); }

uint32_t Service::context() const { return state_->context(); }

}  // namespace caravan

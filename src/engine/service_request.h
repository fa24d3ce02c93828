#pragma once

#include <atomic>

#include "engine/generator.h"
#include "engine/service.h"

namespace caravan {

/// A request that a Service has taken, from then until its listener has heard the end.
class ServiceRequest {
 public:
  /// What Tasks are made from.
  struct Tools {
    Lexicon& lexicon;
    uint32_t context;
    uint32_t width;
    Drafter* drafter;
  };

  static std::unique_ptr<ServiceRequest> of(GenerationRequest request, GenerationListener progress,
                                            RequestListener<Generation> listener);
  static std::unique_ptr<ServiceRequest> of(EmbeddingRequest request,
                                            RequestListener<PooledEmbedding> listener);
  virtual ~ServiceRequest() = default;

  /// Makes its Task, and adds that to the batch.
  void start(const Tools& tools, TaskBatch& batch);
  bool started() const { return task_ != nullptr; }
  bool over() const;
  void fail(std::exception_ptr failure) { failure_ = std::move(failure); }

  /// Takes it out of the batch, and counts it. `tell` follows.
  void end(TaskBatch& batch, ServiceCounters& counters);
  /// Calls `on_done` or `on_error`.
  void tell();

  RequestId id{};
  std::atomic<bool> cancelled = false;

 protected:
  explicit ServiceRequest(std::function<void(const Error&)> on_error)
      : on_error_(std::move(on_error)) {}

  virtual Task& make_task(const Tools& tools) = 0;
  /// Takes the result from the Task, if one was made, and counts its tokens.
  virtual void collect(ServiceCounters& counters) = 0;
  virtual void tell_result() = 0;

 private:
  std::function<void(const Error&)> on_error_;
  Task* task_ = nullptr;
  std::exception_ptr failure_;
};

/// Any exception, as an Error.
Error error_of(const std::exception_ptr& failure);

}  // namespace caravan

#include "engine/service_request.h"

#include "engine/pooler.h"

namespace caravan {
namespace {

class TakenGeneration final : public ServiceRequest {
 public:
  TakenGeneration(GenerationRequest request, GenerationListener progress,
                  RequestListener<Generation> listener)
      : ServiceRequest(std::move(listener.on_error)),
        request_(std::move(request)),
        progress_(std::move(progress)),
        on_done_(std::move(listener.on_done)) {}

 private:
  Task& make_task(const Tools& tools) override {
    return generator_.emplace(tools.lexicon, tools.context, request_, progress_, tools.drafter);
  }

  void collect(ServiceCounters& counters) override {
    result_.prompt_tokens = request_.prompt.size();
    if (!generator_) return;
    result_ = generator_->result();
    counters.prompt_tokens += result_.prompt_tokens;
    counters.cached_tokens += result_.cached_tokens;
    counters.generated_tokens += result_.tokens.size();
    counters.draft_tokens += result_.draft_tokens;
    counters.accepted_draft_tokens += result_.accepted_draft_tokens;
  }

  void tell_result() override {
    if (on_done_) on_done_(std::move(result_));
  }

  GenerationRequest request_;
  GenerationListener progress_;
  std::function<void(Generation)> on_done_;
  std::optional<Generator> generator_;
  Generation result_{.finish = Generation::Finish::cancelled};
};

class TakenEmbedding final : public ServiceRequest {
 public:
  TakenEmbedding(EmbeddingRequest request, RequestListener<PooledEmbedding> listener)
      : ServiceRequest(std::move(listener.on_error)),
        request_(std::move(request)),
        on_done_(std::move(listener.on_done)) {}

 private:
  Task& make_task(const Tools& tools) override { return pooler_.emplace(request_, tools.width); }

  void collect(ServiceCounters& counters) override {
    if (pooler_) counters.prompt_tokens += request_.tokens.size();
  }

  void tell_result() override {
    if (on_done_) on_done_(pooler_ ? pooler_->result() : PooledEmbedding{});
  }

  EmbeddingRequest request_;
  std::function<void(PooledEmbedding)> on_done_;
  std::optional<Pooler> pooler_;
};

}  // namespace

Error error_of(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const UnsoundOutput& error) {
    // The model is not the input of whoever made the request.
    return {ErrorKind::internal, error.what()};
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return {ErrorKind::internal, error.what()};
  } catch (...) {
    return {ErrorKind::internal, "a listener threw something that is no std::exception."};
  }
}

std::unique_ptr<ServiceRequest> ServiceRequest::of(GenerationRequest request,
                                                   GenerationListener progress,
                                                   RequestListener<Generation> listener) {
  return std::make_unique<TakenGeneration>(std::move(request), std::move(progress),
                                           std::move(listener));
}

std::unique_ptr<ServiceRequest> ServiceRequest::of(EmbeddingRequest request,
                                                   RequestListener<PooledEmbedding> listener) {
  return std::make_unique<TakenEmbedding>(std::move(request), std::move(listener));
}

void ServiceRequest::start(const Tools& tools, TaskBatch& batch) {
  try {
    task_ = &make_task(tools);
    batch.add(*task_);
  } catch (...) {
    failure_ = std::current_exception();
  }
}

bool ServiceRequest::over() const {
  return cancelled || failure_ || (started() && (task_->done() || task_->failure));
}

void ServiceRequest::end(TaskBatch& batch, ServiceCounters& counters) {
  const bool done = started() && task_->done();
  if (started()) batch.remove(*task_);
  // An answer that was complete stays so, whatever befell the Engine after it.
  if (done || (started() && task_->failure)) failure_ = task_->failure;
  collect(counters);
  ++(failure_ ? counters.failed : done ? counters.completed : counters.cancelled);
}

void ServiceRequest::tell() {
  try {
    if (!failure_) {
      tell_result();
    } else if (on_error_) {
      on_error_(error_of(failure_));
    }
  } catch (...) {
    // The request has ended, so there is nothing left to fail.
  }
}

}  // namespace caravan

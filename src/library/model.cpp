#include "caravan/caravan.h"
#include "library/reply_queue.h"
#include "library/request.h"
#include "library/served_job.h"

namespace caravan {
namespace {

Failure::Kind public_kind(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::bad_input:
    case ErrorKind::usage: return Failure::Kind::bad_input;
    case ErrorKind::does_not_fit: return Failure::Kind::does_not_fit;
    case ErrorKind::node_lost: return Failure::Kind::node_lost;
    case ErrorKind::interrupted:
    case ErrorKind::internal: break;
  }
  return Failure::Kind::internal;
}

template <class Work>
auto with_public_failures(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Failure(public_kind(error.kind()), error.what());
  }
}

RequestId submit_or_fail(Service& service, GenerationRequest request, ReplyQueue& queue) {
  const Admission admission =
      service.submit(std::move(request), queue.progress_listener(), queue.end_listener());
  if (admission.id) return *admission.id;
  if (admission.refusal == Rejection::queue_full)
    throw Failure(Failure::Kind::busy, "too many requests are waiting. Try again later.");
  throw Failure(Failure::Kind::node_lost, service.status().problem);
}

Reply::Finish public_finish(Generation::Finish finish) {
  if (finish == Generation::Finish::cancelled) return Reply::Finish::cancelled;
  return finish == Generation::Finish::stop ? Reply::Finish::stop : Reply::Finish::length;
}

Reply await_reply(ReplyQueue& queue, const std::function<void(std::string_view)>& on_text,
                  const std::stop_token& cancel) {
  Reply reply;
  bool cut_short = false;
  while (const std::optional<std::string> piece = queue.next()) {
    cut_short = cancel.stop_requested();
    if (cut_short) continue;
    reply.text += *piece;
    if (on_text) on_text(*piece);
  }
  const Generation& generation = queue.result();
  reply.finish = cut_short ? Reply::Finish::cancelled : public_finish(generation.finish);
  reply.prompt_tokens = generation.prompt_tokens;
  reply.cached_tokens = generation.cached_tokens;
  reply.new_tokens = generation.tokens.size();
  return reply;
}

}  // namespace

class Model::State : public ServedJob {
 public:
  using ServedJob::ServedJob;
};

Model::Model(const std::string& name, const ModelOptions& options)
    : state_(with_public_failures([&] { return std::make_unique<State>(name, options); })) {}

Model::Model(Model&& other) noexcept = default;
Model& Model::operator=(Model&& other) noexcept = default;
Model::~Model() = default;

Reply Model::generate(const Request& request, const std::function<void(std::string_view)>& on_text,
                      const std::stop_token& cancel) {
  return with_public_failures([&] {
    Service& service = state_->service();
    const auto queue = std::make_shared<ReplyQueue>();
    const RequestId id =
        submit_or_fail(service, generation_request_of(request, state_->tokenizer()), *queue);
    const std::stop_callback cancelling(cancel, [&] { service.cancel(id); });
    try {
      return await_reply(*queue, on_text, cancel);
    } catch (...) {
      service.cancel(id);
      throw;
    }
  });
}

uint32_t Model::context() const { return state_->service().context(); }

std::vector<NodeWeights> Model::nodes() const {
  const std::shared_ptr<const Plan> plan = state_->service().status().plan;
  std::vector<NodeWeights> nodes;
  for (size_t i = 0; i < plan->nodes.size(); ++i)
    nodes.push_back({plan->resources[i].name, plan->nodes[i].weights.count});
  return nodes;
}

}  // namespace caravan

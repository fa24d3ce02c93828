#include "server/api/batch.h"

#include <fmt/core.h>

#include "os/stopwatch.h"
#include "server/api/held_reply.h"

namespace caravan {
namespace {

/// As JSON each takes up to some hundred bytes until it is sent.
constexpr size_t max_held_scores = 1 << 18;

AnswerToken kept_token(const ScoredToken& token) {
  return {
      token.token, token.log_probability, {token.alternatives.begin(), token.alternatives.end()}};
}

HttpError refusal_error(Rejection refusal, const ServiceStatus& status) {
  switch (refusal) {
    case Rejection::queue_full:
      return {429, "the queue is full. Try again soon, or raise --max-queue.", "queue_full"};
    case Rejection::loading: return {503, "the model is still loading. Try again soon.", "loading"};
    case Rejection::unavailable: return {503, status.problem, "node_lost"};
    case Rejection::draining: break;
  }
  return {503, "the server is stopping.", "stopping"};
}

}  // namespace

struct Batch::Mailbox {
  explicit Mailbox(bool is_streamed) : streamed(is_streamed) {}

  template <class Change>
  void post(size_t index, bool urgent, const Change& change) {
    {
      const std::lock_guard lock(mutex);
      change(news[index]);
      if (!first_token_seconds && !news[index].tokens.empty())
        first_token_seconds = watch.seconds();
    }
    if (urgent) bell.ring();
  }

  void post_token(size_t index, std::vector<AnswerToken> Progress::*list,
                  const ScoredToken& token) {
    post(index, false, [&](Progress& progress) {
      AnswerToken kept = kept_token(token);
      held.add(kept);
      (progress.*list).push_back(std::move(kept));
    });
  }

  const bool streamed;
  Bell bell;
  Stopwatch watch;
  std::mutex mutex;
  std::map<size_t, Progress> news;
  HeldReply held{max_held_scores, "stream it and read it as it comes"};
  std::optional<Error> failure;
  std::optional<double> first_token_seconds;
};

Batch::Batch(const ApiCall& call, size_t count, bool streamed, Bytes grammar_size,
             std::function<Request(size_t)> make)
    : call_(call),
      grammar_room_(call.memory.grammars),
      count_(count),
      make_(std::move(make)),
      mailbox_(std::make_shared<Mailbox>(streamed)),
      window_(count == 1 ? 1 : call.service.status().plan->capacity.sequences) {
  if (!grammar_room_.grow_to(grammar_size)) {
    throw HttpError(429, "too many large grammars are in use. Try again soon.");
  }
  submit_more();
  collect();
}

Admission Batch::submit(size_t index) {
  const std::shared_ptr<Mailbox> box = mailbox_;
  const auto on_error = [box, index](const Error& error) {
    box->post(index, true, [&](Progress&) { box->failure = box->failure.value_or(error); });
  };
  Request request = make_(index);
  if (auto* embedding = std::get_if<EmbeddingRequest>(&request)) {
    const auto on_done = [box, index](PooledEmbedding result) {
      box->post(index, true, [&](Progress& news) { news.embedding = std::move(result); });
    };
    return call_.service.submit(std::move(*embedding), {on_done, on_error});
  }
  GenerationListener listener;
  listener.on_prompt_token = [box, index](const ScoredToken& token) {
    box->post_token(index, &Progress::prompt, token);
  };
  listener.on_token = [box, index](const ScoredToken& token) {
    box->post_token(index, &Progress::tokens, token);
  };
  listener.on_text = [box, index](std::string_view text) {
    box->post(index, box->streamed, [&](Progress& news) {
      box->held.add_text(text.size());
      if (news.tokens.empty()) news.tokens.emplace_back();
      news.tokens.back().text += text;
    });
  };
  const auto on_done = [box, index](Generation result) {
    box->post(index, true, [&](Progress& news) { news.generation = std::move(result); });
  };
  return call_.service.submit(std::get<GenerationRequest>(std::move(request)), std::move(listener),
                              {on_done, on_error});
}

void Batch::submit_more() {
  for (; next_ < count_ && open_.size() < window_; ++next_) {
    const Admission admission = submit(next_);
    // A call that has begun waits for room.
    if (admission.refusal == Rejection::queue_full && next_ > 0) return;
    if (!admission.id) throw refusal_error(*admission.refusal, call_.service.status());
    open_.try_emplace(next_, call_.service, *admission.id);
  }
}

void Batch::collect() {
  call_.http.wait(mailbox_->bell);
  const std::lock_guard lock(mailbox_->mutex);
  if (mailbox_->failure) throw Error(*mailbox_->failure);
  for (auto entry = mailbox_->news.begin(); entry != mailbox_->news.end();) {
    const auto current = entry++;
    const Progress& progress = current->second;
    if (!progress.ended() && progress.tokens.empty()) continue;
    if (mailbox_->streamed) {
      mailbox_->held.remove(progress.prompt);
      mailbox_->held.remove(progress.tokens);
    }
    news_.insert(mailbox_->news.extract(current));
  }
}

void Batch::run(FunctionRef<void(size_t index, const Progress& progress)> on_progress) {
  uint64_t prompt_tokens = 0;
  uint64_t new_tokens = 0;
  for (;; collect()) {
    for (auto& [index, progress] : news_) {
      const std::optional<Generation>& generation = progress.generation;
      if ((generation && generation->finish == Generation::Finish::cancelled) ||
          (progress.embedding && progress.embedding->values.empty())) {
        throw refusal_error(Rejection::draining, {});
      }
      if (progress.embedding) prompt_tokens += progress.embedding->prompt_tokens;
      if (generation) prompt_tokens += generation->prompt_tokens;
      if (generation) new_tokens += generation->tokens.size();
      if (progress.ended()) open_.erase(index);
      on_progress(index, progress);
    }
    news_.clear();
    submit_more();
    if (open_.empty() && next_ == count_) break;
  }
  if (mailbox_->first_token_seconds) call_.metrics.add_first_token(*mailbox_->first_token_seconds);
  call_.metrics.add_whole_answer(mailbox_->watch.seconds());
  call_.http.note += fmt::format("{} prompt tokens, {} new", prompt_tokens, new_tokens);
}

}  // namespace caravan

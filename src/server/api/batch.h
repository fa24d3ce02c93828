#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "server/api/api_call.h"

namespace caravan {

/// A token and the text that it released, which stop strings and characters may have held back.
struct AnswerToken {
  std::optional<TokenId> id;  ///< Empty for text that came later than its token.
  std::optional<float> log_probability;
  std::vector<TokenScore> alternatives;
  std::string text;
};

/// What has become of one request since it was last looked at.
struct Progress {
  std::vector<AnswerToken> prompt;  ///< Whole before any of the rest comes, if it was asked for.
  std::vector<AnswerToken> tokens;
  std::optional<Generation> generation;  ///< One of these two comes last.
  std::optional<PooledEmbedding> embedding;

  bool ended() const { return generation || embedding; }
};

/// The Service's requests behind one HTTP call: its choices, prompts or inputs. It carries their
/// progress from the Service's thread, which never waits for it, to the connection's. It submits
/// only a few at a time, so that no call fills the queue, and cancels what is left when it goes.
class Batch {
 public:
  using Request = std::variant<GenerationRequest, EmbeddingRequest>;

  /// Submits the first requests, and waits a moment for news, so that an early failure can still
  /// have its own status. Throws a 429 or 503 if they are not taken, or if there is no room for the
  /// grammar that they share.
  Batch(const ApiCall& call, size_t count, bool streamed, Bytes grammar_size,
        std::function<Request(size_t)> make);

  /// Returns when all have ended. Throws the first failure, or ClientGone.
  void run(FunctionRef<void(size_t index, const Progress& progress)> on_progress);

 private:
  struct Mailbox;
  struct Submitted {
    Submitted(Service& owner, RequestId request) : service(owner), id(request) {}
    Submitted(const Submitted&) = delete;
    Submitted& operator=(const Submitted&) = delete;
    ~Submitted() { service.cancel(id); }

    Service& service;
    RequestId id;
  };

  void submit_more();
  Admission submit(size_t index);
  void collect();

  const ApiCall& call_;
  SharedRoom::Claim grammar_room_;
  size_t count_;
  std::function<Request(size_t)> make_;
  std::shared_ptr<Mailbox> mailbox_;
  size_t window_;
  size_t next_ = 0;
  std::map<size_t, Submitted> open_;
  std::map<size_t, Progress> news_;
};

}  // namespace caravan

#pragma once

#include <functional>

#include "chat/prompter.h"
#include "engine/generator.h"
#include "text/reply/reply_parser.h"

namespace caravan {

struct Reply {
  std::string text;
  std::string reasoning;
  Generation generation;
};

/// Writes one reply after another on a loaded Engine, which is its alone. Of each prompt it
/// computes only what the earlier prompts and replies have not left in the cache.
class Speaker {
 public:
  /// All must outlive it. The Engine was planned with `share_cache`; the drafter may be null.
  Speaker(Engine& engine, const Prompter& prompter, Drafter* drafter);

  /// What it allocates beside the Engine, for `EngineOptions::reserved`.
  static Bytes memory(const ModelSpec& spec, const EngineOptions& engine);

  /// Asks `should_stop` after each Step, and then ends as `Finish::cancelled`. It can go on after
  /// any exception, unless `is_broken`.
  Reply reply(const ChatPrompt& prompt, GenerationRequest request,
              const std::function<void(const ReplyPiece&)>& show, FunctionRef<bool()> should_stop);

  /// The Engine itself has failed, and must be destroyed.
  bool is_broken() const { return is_broken_; }

 private:
  void run(Generator& generator, FunctionRef<bool()> should_stop);

  Engine& engine_;
  const Prompter& prompter_;
  Drafter* drafter_;
  Lexicon lexicon_;
  TaskBatch batch_;
  bool is_broken_ = false;
};

}  // namespace caravan

#pragma once

#include <memory>

#include "chat/reply_settings.h"
#include "cli/chat/chat_model.h"
#include "cli/commands.h"

namespace caravan {

/// A conversation with a model. It outlasts any failure: a model that has failed, or whose loading
/// did, is loaded again for the next message.
class ChatSession {
 public:
  /// Loads the model.
  ChatSession(ChatModelOptions model, ReplySettings settings, Conversation conversation,
              const Output& output);

  /// Shows the reply as it comes. A message that gets none does not join the conversation.
  void say(const std::string& message);

  const Conversation& conversation() const { return conversation_; }
  void set_conversation(Conversation conversation);
  void set_system(const std::string& text) { conversation_.system = text; }
  ReplySettings& settings() { return settings_; }
  const std::string& model_name() const { return options_.job.model.name; }

  /// Another model, or with an empty name the same. A name that is no use leaves all as it was.
  void reload(const std::string& name);
  /// Whether a failure has left it without a model for good.
  bool is_stranded() const;

  /// The last reply's speeds and counts.
  std::string statistics() const;
  /// Shows what `--stats` and `--profile` ask for, and returns what `--json` prints.
  Json report();

 private:
  struct ReplyRecord {
    std::vector<TokenId> prompt;
    Reply reply;
    uint64_t seed = 0;
    size_t dropped_turns = 0;
  };

  ChatModel& model();
  ChatPrompt fit_prompt(const std::string& message);
  Reply stream_reply(const ChatPrompt& prompt, const GenerationRequest& request);
  void note_ending(const Generation& generation) const;

  ChatModelOptions options_;
  ReplySettings settings_;
  Conversation conversation_;
  const Output& output_;
  std::unique_ptr<ChatModel> model_;
  size_t dropped_turns_ = 0;  ///< So many at the conversation's start are not in the context.
  std::vector<ReplyRecord> records_;  ///< All with `--json`, and otherwise the last.
};

}  // namespace caravan

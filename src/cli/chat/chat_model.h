#pragma once

#include <optional>

#include "chat/speaker.h"
#include "cli/job/job.h"
#include "cli/job/speculation.h"

namespace caravan {

struct ChatModelOptions {
  JobOptions job;
  SpeculationOptions speculation;
  std::optional<std::string> template_file;
};

/// A model on its nodes, ready to reply. Only one may live at a time.
class ChatModel {
 public:
  /// Starts the nodes, plans and loads.
  explicit ChatModel(const ChatModelOptions& options);

  /// Fails as the constructor would for a model that is missing, damaged or not for chat, but uses
  /// no node.
  static void check(const ChatModelOptions& options);

  Job& job() { return job_; }
  uint32_t context() const { return engine_.context(); }
  const Prompter& prompter() const { return prompter_; }
  Speaker& speaker() { return *speaker_; }

 private:
  Job job_;
  Prompter prompter_;
  Speculation speculation_;
  Engine& engine_;
  std::optional<Speaker> speaker_;
};

}  // namespace caravan

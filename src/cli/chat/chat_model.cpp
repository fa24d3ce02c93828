#include "cli/chat/chat_model.h"

#include "cli/job/prompt.h"
#include "cli/terminal.h"

namespace caravan {
namespace {

Prompter prompter_for(const Checkpoint& checkpoint, const ChatModelOptions& options) {
  return {tokenizer_of(checkpoint), chat_options_for(options.template_file)};
}

Engine& plan_for_chat(Job& job) {
  EngineOptions& engine = job.engine_options();
  engine.share_cache = true;
  engine.reserved += Speaker::memory(job.checkpoint().spec, engine);
  return job.plan();
}

}  // namespace

ChatModel::ChatModel(const ChatModelOptions& options)
    : job_(options.job),
      prompter_(prompter_for(job_.checkpoint(), options)),
      speculation_(options.speculation, job_),
      engine_(plan_for_chat(job_)) {
  speculation_.load();
  job_.load();
  speaker_.emplace(engine_, prompter_, speculation_.drafter());
}

void ChatModel::check(const ChatModelOptions& options) {
  prompter_for(open_model(options.job.model, {download_progress()}), options);
}

}  // namespace caravan

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

#include "server/api/choices.h"
#include "server/api/held_reply.h"
#include "server/api/scores.h"

namespace caravan {
namespace {

constexpr uint32_t default_completion_tokens = 16;

struct CompletionOrder {
  GenerationOrder generation;
  bool echo = false;
  bool lists_prompt_scores = false;  ///< In vLLM's way.
  std::vector<std::string> echoes;   ///< One for each prompt, with `echo`.
};

size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

/// One choice of a completion: text that grows, and in a stream is sent and emptied at each token.
class CompletionChoice {
 public:
  CompletionChoice(size_t index, const ApiCall& call, const CompletionOrder& order,
                   ChoiceReply& reply)
      : index_(index), tokenizer_(call.model.tokenizer), order_(order), reply_(reply) {}

  void add(const Progress& progress) {
    if (order_.lists_prompt_scores && !progress.prompt.empty()) {
      choice_["prompt_logprobs"] = prompt_scores_json(progress.prompt, tokenizer_);
    }
    if (order_.echo && !std::exchange(echoed_, true)) echo(progress.prompt);
    for (const AnswerToken& token : progress.tokens) {
      add_scores(token);
      text_ += token.text;
      if (order_.generation.streamed && (!text_.empty() || token.log_probability)) {
        reply_.send_part(index_, take_choice());
      }
    }
    if (progress.generation) reply_.end_choice(index_, take_choice(), *progress.generation, false);
  }

 private:
  void echo(const std::vector<AnswerToken>& scored) {
    text_ = order_.echoes[index_ / order_.generation.choices];
    for (const AnswerToken& token : scored) add_scores(token);
    offset_ = count_characters(text_);
  }

  void add_scores(const AnswerToken& token) {
    if (!order_.generation.settings.logprobs || !token.id) return;
    Json alternatives;
    for (const TokenScore& other : token.alternatives) {
      alternatives.emplace(token_label(other.token, tokenizer_), other.log_probability);
    }
    const std::string label = token_label(*token.id, tokenizer_);
    if (token.log_probability) alternatives.emplace(label, *token.log_probability);
    scores_["tokens"].push_back(label);
    scores_["token_logprobs"].push_back(token.log_probability ? Json(*token.log_probability)
                                                              : Json());
    scores_["top_logprobs"].push_back(std::move(alternatives));
    scores_["text_offset"].push_back(offset_);
    if (!tokenizer_.is_control(*token.id)) offset_ += count_characters(tokenizer_.bytes(*token.id));
  }

  ChoicePart take_choice() {
    choice_["text"] = std::exchange(text_, {});
    return {std::exchange(choice_, {}), to_json_text(std::exchange(scores_, {}))};
  }

  size_t index_;
  const Tokenizer& tokenizer_;
  const CompletionOrder& order_;
  ChoiceReply& reply_;
  Json choice_;
  Json scores_;
  std::string text_;
  size_t offset_ = 0;
  bool echoed_ = false;
};

std::vector<std::string> read_echoes(RequestFields& fields, const GenerationOrder& order,
                                     const Tokenizer& tokenizer) {
  const Json& given = fields["prompt"].json();
  const bool may_be_cut = static_cast<bool>(fields["truncate_prompt_tokens"]);
  std::vector<std::string> echoes;
  uint64_t held_bytes = 0;
  for (const std::vector<TokenId>& prompt : order.prompts) {
    const Json& one = given.is_array() ? given[echoes.size()] : given;
    echoes.push_back(one.is_string() && !may_be_cut ? one.get<std::string>()
                                                    : tokenizer.decode(prompt));
    held_bytes += echoes.back().size() * (order.streamed ? 1 : order.choices);
    if (held_bytes > max_held_text.count) {
      fields["echo"].refuse(fmt::format("would repeat more than {}. Send fewer prompts at once.",
                                        to_string(max_held_text)));
    }
  }
  return echoes;
}

CompletionOrder read_completion(RequestFields& fields, const ApiCall& call) {
  const Field prompt = fields["prompt"];
  const Field logprobs = fields.any_of({"logprobs", "n_probs"});
  CompletionOrder order{read_generation(fields, call.model), fields["echo"].flag(false)};
  GenerationOrder& generation = order.generation;
  GenerationRequest& settings = generation.settings;
  read_choices(fields, generation);
  if (settings.max_tokens == UINT32_MAX &&
      !fields.any_of({"max_tokens", "max_completion_tokens", "n_predict"})) {
    settings.max_tokens = default_completion_tokens;
  }
  const bool declined =
      logprobs.json() == false || (logprobs.path() == "n_probs" && logprobs.json() == 0);
  if (!declined)
    settings.logprobs =
        logprobs.json() == true ? std::optional<int64_t>(1) : logprobs.integer(0, max_alternatives);
  order.lists_prompt_scores = settings.prompt_logprobs.has_value();
  if (order.echo && !settings.prompt_logprobs) settings.prompt_logprobs = settings.logprobs;

  generation.prompts = read_prompts(prompt, fields, call);
  if (generation.count() > max_batch_requests) {
    fields["n"].refuse(fmt::format("and `prompt` come to {} choices, but may come to {}.",
                                   generation.count(), max_batch_requests));
  }
  if (order.echo) order.echoes = read_echoes(fields, generation, call.model.tokenizer);
  return order;
}

}  // namespace

void answer_completion(const ApiCall& call) {
  CompletionOrder order;
  call.read_request([&](RequestFields& fields) { order = read_completion(fields, call); });

  Batch batch = order.generation.start(call);
  ChoiceReply reply(call, order.generation, "cmpl-", "text_completion");
  std::map<size_t, CompletionChoice> open;
  reply.run([&] {
    batch.run([&](size_t index, const Progress& progress) {
      open.try_emplace(index, index, call, order, reply).first->second.add(progress);
      if (progress.ended()) open.erase(index);
    });
  });
}

}  // namespace caravan

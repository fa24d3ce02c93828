#include "engine/generate.h"

#include <algorithm>

#include "engine/generator.h"

namespace caravan {

void check_prompt(const Engine& engine, std::span<const TokenId> prompt) {
  check_prompt(prompt, engine.context(), engine.checkpoint().spec.vocabulary_size);
}

void check_prompt(std::span<const TokenId> prompt, uint32_t context, uint32_t vocabulary_size) {
  if (prompt.empty()) fail("the prompt has no tokens. Give it some text.");
  if (prompt.size() > context) {
    fail("the prompt has {} tokens, but the context holds {}. Shorten it, or raise -c.",
         prompt.size(), context);
  }
  if (const TokenId highest = std::ranges::max(prompt); highest >= vocabulary_size) {
    fail("the prompt has the token {}, but the model's ids end at {}. Remove it.", highest,
         vocabulary_size - 1);
  }
}

void check_request(const GenerationRequest& request, uint32_t context, uint32_t vocabulary_size) {
  check_prompt(request.prompt, context, vocabulary_size);
  check_named_tokens(request.sampling, vocabulary_size);
  const uint32_t asked = std::max(request.logprobs, request.prompt_logprobs).value_or(0);
  if (asked > max_alternatives) {
    fail("{} alternatives were asked for each token; the limit is {}. Ask for fewer.", asked,
         max_alternatives);
  }
  const uint32_t keep = std::min<size_t>(request.keep, request.prompt.size());
  if (request.context_shift && keep >= context) {
    fail("keeping {} tokens leaves no room in a context of {}. Keep fewer, or raise -c.", keep,
         context);
  }
}

Generation generate(Engine& engine, const std::optional<Tokenizer>& tokenizer,
                    const GenerationRequest& request, const GenerationListener& listener,
                    Drafter* drafter) {
  check_request(request, engine.context(), engine.checkpoint().spec.vocabulary_size);
  Lexicon lexicon(engine.checkpoint(), tokenizer);
  Generator generator(lexicon, engine.context(), request, listener, drafter);
  TaskBatch batch(engine);
  batch.add(generator);
  while (batch.advance()) {
  }
  if (generator.failure) std::rethrow_exception(generator.failure);
  return generator.result();
}

}  // namespace caravan

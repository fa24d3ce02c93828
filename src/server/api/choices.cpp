#include "server/api/choices.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

namespace caravan {
namespace {

Json usage_json(const Usage& usage) {
  return {{"prompt_tokens", usage.prompt_tokens},
          {"completion_tokens", usage.new_tokens},
          {"total_tokens", usage.prompt_tokens + usage.new_tokens},
          {"prompt_tokens_details", {{"cached_tokens", usage.cached_tokens}}},
          {"completion_tokens_details", {{"reasoning_tokens", usage.reasoning_tokens}}}};
}

// Under llama-server's names.
Json timings_json(const Usage& usage) {
  const auto rate = [](uint64_t count, double seconds) {
    return seconds > 0 ? static_cast<double>(count) / seconds : 0;
  };
  const uint64_t computed = usage.prompt_tokens - usage.cached_tokens;
  return {{"cache_n", usage.cached_tokens},
          {"prompt_n", computed},
          {"prompt_ms", 1000 * usage.prompt_seconds},
          {"prompt_per_second", rate(computed, usage.prompt_seconds)},
          {"predicted_n", usage.new_tokens},
          {"predicted_ms", 1000 * usage.decode_seconds},
          {"predicted_per_second", rate(usage.decode_steps, usage.decode_seconds)}};
}

std::string choice_text(size_t index, ChoicePart choice) {
  choice.members["index"] = index;
  choice.members.emplace("finish_reason", nullptr);
  std::string text = to_json_text(choice.members);
  text.pop_back();
  return fmt::format(R"({},"logprobs":{}}})", text, choice.logprobs);
}

}  // namespace

void Usage::add(const Generation& generation, bool with_prompt) {
  new_tokens += generation.tokens.size();
  decode_steps += generation.decode_steps;
  decode_seconds += generation.decode_seconds;
  if (!with_prompt) return;
  prompt_tokens += generation.prompt_tokens;
  cached_tokens += generation.cached_tokens;
  prompt_seconds += generation.prompt_seconds;
}

ChoiceReply::ChoiceReply(const ApiCall& call, const GenerationOrder& order, const char* id_prefix,
                         const char* object)
    : call_(call),
      order_(order),
      opening_(fmt::format(R"("id":"{}","object":"{}","created":{},"model":{})",
                           random_id(id_prefix), object, unix_seconds(),
                           to_json_text(call.model.names.front()))),
      whole_choices_(order.streamed ? 0 : order.count()) {
  if (order.streamed) call.http.start_events();
}

std::string ChoiceReply::envelope(std::string_view choices, bool with_usage) const {
  if (!with_usage) {
    return fmt::format(R"({{{},"choices":[{}]{}}})", opening_, choices,
                       order_.streams_usage ? R"(,"usage":null)" : "");
  }
  return fmt::format(R"({{{},"choices":[{}],"usage":{},"timings":{}}})", opening_, choices,
                     to_json_text(usage_json(usage)), to_json_text(timings_json(usage)));
}

void ChoiceReply::run(FunctionRef<void()> produce) {
  if (!order_.streamed) {
    produce();
    return call_.http.respond_json(
        envelope(fmt::format("{}", fmt::join(whole_choices_, ",")), true));
  }
  try {
    produce();
    if (order_.streams_usage) call_.http.add_event(envelope("", true));
    call_.http.add_event("[DONE]");
  } catch (const std::exception&) {
    call_.http.add_event(current_http_error().json());
    call_.http.note += "ended by an error";
  }
  call_.http.finish_events();
}

void ChoiceReply::send_part(size_t index, ChoicePart choice) {
  call_.http.add_event(envelope(choice_text(index, std::move(choice)), false));
}

void ChoiceReply::end_choice(size_t index, ChoicePart choice, const Generation& generation,
                             bool called_tools) {
  usage.add(generation, index % order_.choices == 0);
  const bool stopped = generation.finish == Generation::Finish::stop;
  Json& members = choice.members;
  members["finish_reason"] = !stopped ? "length" : called_tools ? "tool_calls" : "stop";
  if (generation.stop_string) members["stop_reason"] = *generation.stop_string;
  if (order_.settings.hash_logits) members["logits_hash"] = generation.logits_hash;
  if (order_.streamed) return send_part(index, std::move(choice));
  whole_choices_[index] = choice_text(index, std::move(choice));
}

}  // namespace caravan

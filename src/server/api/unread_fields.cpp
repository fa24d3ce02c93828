#include "server/api/unread_fields.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace caravan {
namespace {

struct UnsupportedField {
  std::string_view name;
  std::string_view neutral{};  ///< The value that changes nothing, beside false and empty ones.
  std::string_view advice = "Remove it.";
};

constexpr UnsupportedField unsupported_fields[] = {
    // OpenAI's
    {"audio"},
    {"background"},
    {"best_of", "1"},
    {"context_management"},
    {"function_call", "\"none\"", "Use `tool_choice`."},
    {"functions", "", "Use `tools`."},
    {"modalities", "[\"text\"]"},
    {"moderation"},
    {"suffix"},
    {"verbosity", "\"medium\""},
    {"web_search_options"},
    // Those of another route
    {"echo"},
    {"messages"},
    {"prompt"},
    {"tools"},
    {"logprobs"},
    {"prompt_logprobs"},
    {"response_format"},
    {"stream"},
    {"n", "1"},
    // Aphrodite's and vLLM's
    {"use_beam_search"},
    {"length_penalty", "1"},
    {"early_stopping"},
    {"prompt_embeds"},
    {"logits_processors"},
    {"guided_whitespace_pattern"},
    {"structural_tag"},
    {"chat_template", "", "Start the server with --chat-template FILE."},
    {"return_tokens_as_token_ids"},
    {"cache_salt", "", "Remove it, and start the server with --no-prefix-cache."},
    // llama-server's
    {"lora"},
    {"min_keep", "0"},
    {"n_discard", "0"},
    {"n_indent", "0"},
    {"grammar_lazy"},
    {"grammar_triggers"},
    {"post_sampling_probs"},
    {"t_max_predict_ms", "0"},
    {"image_data"},
    {"response_fields"},
    {"negative_prompt"},
    {"cfg_scale", "1"},
    {"guidance_scale", "1"},
};

/// They change no answer.
constexpr std::string_view harmless_fields[] = {"model",
                                                "user",
                                                "metadata",
                                                "store",
                                                "service_tier",
                                                "safety_identifier",
                                                "prediction",
                                                "prompt_cache_key",
                                                "prompt_cache_retention",
                                                "prompt_cache_options",
                                                "max_tool_calls",
                                                "cache_prompt",
                                                "id_slot",
                                                "timings_per_token",
                                                "return_progress",
                                                "priority",
                                                "request_id",
                                                "spaces_between_special_tokens",
                                                "guided_decoding_backend",
                                                "stream_options"};

bool changes_nothing(const Json& value, std::string_view neutral) {
  const bool empty = is_empty_text(value) || (value.is_array() && value.empty());
  return empty || value == false || (!neutral.empty() && value == parse_json(neutral, "a value"));
}

bool is_plain_name(std::string_view name) {
  return name.size() <= 40 &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") == std::string::npos;
}

}  // namespace

std::string check_unread_fields(const RequestFields& fields) {
  std::vector<std::string> unknown;
  for (const Field& field : fields.rest()) {
    const std::string& name = field.path();
    const auto* known = std::ranges::find(unsupported_fields, name, &UnsupportedField::name);
    if (known != std::end(unsupported_fields)) {
      if (changes_nothing(field.json(), known->neutral)) continue;
      field.refuse(fmt::format("is not supported here. {}", known->advice),
                   "unsupported_parameter");
    }
    if (std::ranges::count(harmless_fields, name) == 0 && unknown.size() < 16) {
      unknown.push_back(is_plain_name(name) ? name : "?");
    }
  }
  return fmt::format("{}", fmt::join(unknown, ", "));
}

}  // namespace caravan

#include "server/api/fields.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/utf8.h"
#include "server/http/message.h"

namespace caravan {
namespace {

constexpr size_t max_request_fields = 256;
constexpr size_t max_array_elements = 16384;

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

Field::operator bool() const { return !value_->is_null(); }

Field Field::operator[](std::string_view key) const {
  static const Json missing;
  if (*this && !value_->is_object()) expected("an object");
  const auto found = value_->find(std::string(key));
  return {found == value_->end() ? missing : *found,
          path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key)};
}

std::vector<Field> Field::elements() const {
  if (*this && !value_->is_array()) expected("an array");
  limit_size(max_array_elements);
  std::vector<Field> elements;
  for (const Json& element : *value_) {
    elements.emplace_back(element, fmt::format("{}[{}]", path_, elements.size()));
  }
  return elements;
}

void Field::limit_size(size_t most) const {
  if (value_->size() > most)
    refuse(fmt::format("has {} entries, but may have {}.", value_->size(), most));
}

const std::string& Field::text() const {
  if (!value_->is_string()) expected("a string");
  return value_->get_ref<const std::string&>();
}

bool Field::flag(bool otherwise) const {
  if (*this && !value_->is_boolean()) expected("true or false");
  return *this ? value_->get<bool>() : otherwise;
}

std::optional<int64_t> Field::integer(int64_t least, int64_t most) const {
  if (!*this) return std::nullopt;
  // Some clients hold every number as a float.
  const double number = value_->is_number() ? value_->get<double>() : 0.5;
  if (number < static_cast<double>(least) || number > static_cast<double>(most) ||
      number != static_cast<double>(static_cast<int64_t>(number))) {
    expected(fmt::format("a whole number from {} to {}", least, most));
  }
  return static_cast<int64_t>(number);
}

size_t Field::choice(std::initializer_list<std::string_view> choices) const {
  if (!*this) return 0;
  const auto* found = value_->is_string() ? std::ranges::find(choices, text()) : choices.end();
  if (found == choices.end()) expected(fmt::format("\"{}\"", fmt::join(choices, "\" or \"")));
  return found - choices.begin();
}

std::vector<TokenId> Field::tokens(uint32_t vocabulary_size) const {
  if (*this && !value_->is_array()) expected("an array of token ids");
  std::vector<TokenId> tokens;
  for (const Json& id : *value_) {
    if (!id.is_number_unsigned() || id.get<uint64_t>() >= vocabulary_size) {
      Field(id, fmt::format("{}[{}]", path_, tokens.size()))
          .expected(fmt::format("a token id from 0 to {}", vocabulary_size - 1));
    }
    tokens.push_back(id.get<TokenId>());
  }
  return tokens;
}

void Field::expected(std::string_view what) const {
  refuse(fmt::format("is {}, but must be {}.",
                     *this ? printable(to_json_text(*value_), 40) : "missing or null", what));
}

void Field::refuse(std::string_view reason, std::string code) const {
  const std::string name = path_.empty() ? "the request" : "`" + path_ + "`";
  throw HttpError(400, fmt::format("{} {}", name, reason), std::move(code), path_);
}

RequestFields::RequestFields(const Json& body) : body_(body, "") {
  if (!body.is_object()) body_.expected("a JSON object");
  body_.limit_size(max_request_fields);
}

Field RequestFields::operator[](std::string_view key) {
  asked_.emplace_back(key);
  return body_[key];
}

Field RequestFields::any_of(std::initializer_list<std::string_view> keys) {
  Field first = (*this)[*keys.begin()];
  for (const std::string_view key : keys) {
    if (Field field = (*this)[key]; !first && field) first = std::move(field);
  }
  return first;
}

std::vector<Field> RequestFields::rest() const {
  std::vector<Field> rest;
  for (const auto& [key, value] : body_.json().get_ref<const Json::object_t&>()) {
    if (!value.is_null() && std::ranges::count(asked_, key) == 0) rest.emplace_back(value, key);
  }
  return rest;
}

std::string RequestFields::check_rest() const {
  std::vector<std::string> unknown;
  for (const Field& field : rest()) {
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

bool is_empty_text(const Json& value) {
  return value.is_string() && value.get_ref<const std::string&>().empty();
}

}  // namespace caravan

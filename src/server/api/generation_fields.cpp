#include "server/api/generation_fields.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "sample/grammar/network.h"
#include "sample/setting_table.h"

namespace caravan {
namespace {

constexpr size_t max_stop_strings = 64;
constexpr size_t max_stop_bytes = 1024;

void read_stops(const Field& field, std::vector<std::string>& stops) {
  field.limit_size(max_stop_strings);
  for (const Field& stop : field.json().is_string() ? std::vector{field} : field.elements()) {
    if (stop.text().size() > max_stop_bytes) {
      stop.expected(fmt::format("at most {} bytes long", max_stop_bytes));
    }
    if (!stop.text().empty()) stops.push_back(stop.text());
  }
}

void read_ending(RequestFields& fields, const ServedModel& model, GenerationRequest& request) {
  const Field most =
      fields.any_of({"max_completion_tokens", "max_output_tokens", "max_tokens", "n_predict"});
  if (const std::optional<int64_t> count = most.integer(-1, UINT32_MAX)) {
    request.max_tokens = *count < 0 ? UINT32_MAX : *count;
  }
  request.min_tokens = fields["min_tokens"].integer(0, INT32_MAX).value_or(request.min_tokens);
  read_stops(fields["stop"], request.stops);
  request.stop_tokens = fields["stop_token_ids"].tokens(model.vocabulary_size);
  request.keep_stop = fields["include_stop_str_in_output"].flag(false);
  request.ignore_end = fields["ignore_eos"].flag(request.ignore_end);
  request.context_shift = fields["context_shift"].flag(request.context_shift);
  request.keep =
      static_cast<uint32_t>(fields["n_keep"].integer(-1, INT32_MAX).value_or(request.keep));
}

void read_samplers(RequestFields& fields, SamplerSettings& sampling) {
  // The server's own grammar yields to a request's.
  std::optional<Grammar> by_default = std::exchange(sampling.grammar, std::nullopt);
  for (const Field& field : fields.rest()) {
    if (field.path() == "response_format" || field.path() == "text") by_default.reset();
    try {
      if (set_sampler_field(sampling, field.path(), field.json())) fields[field.path()];
    } catch (const Error& error) {
      throw HttpError(400, error.what(), "", field.path());
    }
  }
  if (!sampling.grammar) sampling.grammar = std::move(by_default);
}

}  // namespace

GenerationRequest GenerationOrder::request(size_t index) const {
  GenerationRequest request = settings;
  request.prompt = prompts[index / choices];
  request.sampling.seed += index % choices;
  return request;
}

Batch GenerationOrder::start(const ApiCall& call) const {
  const std::optional<Grammar>& shape = settings.sampling.grammar;
  const Bytes size{shape ? shape->network().nodes.size() * sizeof(grammar::Network::Node) : 0};
  return {call, count(), streamed, size, [this](size_t index) { return request(index); }};
}

GenerationOrder read_generation(RequestFields& fields, const ServedModel& model) {
  GenerationOrder order{model.defaults};
  GenerationRequest& request = order.settings;
  if (!model.seed_is_fixed) request.sampling.seed = random_word() >> 32;
  order.streamed = fields["stream"].flag(false);
  order.streams_usage = fields["stream_options"]["include_usage"].flag(false);
  read_ending(fields, model, request);
  request.show_special = !fields["skip_special_tokens"].flag(true);
  request.hash_logits = fields["logits_hash"].flag(false);
  read_samplers(fields, request.sampling);
  return order;
}

void read_choices(RequestFields& fields, GenerationOrder& order) {
  order.choices = fields.any_of({"n", "n_cmpl"}).integer(1, max_choices).value_or(1);
  if (const Field best_of = fields["best_of"];
      best_of.integer(0, max_choices).value_or(1) > order.choices) {
    best_of.refuse("is not supported beyond `n`. Ask for `n` choices with `logprobs`.",
                   "unsupported_parameter");
  }
  const Field scores = fields["prompt_logprobs"];
  order.settings.prompt_logprobs = scores.integer(0, max_alternatives);
  if (scores && order.streamed) scores.refuse("cannot be streamed. Set `stream` to false.");

  const Field format = fields["response_format"];
  // llama-server takes a schema beside the type, too.
  const Field schema = format["schema"] ? format["schema"] : format["json_schema"]["schema"];
  read_output_format(format, schema, order.settings.sampling);
}

void read_output_format(const Field& format, const Field& schema, SamplerSettings& sampling) {
  const size_t type = format["type"].choice({"text", "json_object", "json_schema"});
  if (format && !format["type"] && !format.json().empty()) format["type"].expected("given");
  if (type == 0) return;
  if (sampling.grammar) format.refuse("cannot be enforced beside another grammar. Give only one.");
  if (type == 2 && !schema) schema.expected("a JSON schema");
  sampling.grammar = schema ? schema_grammar(schema.json(), schema) : Grammar::json_object();
}

Grammar schema_grammar(const Json& schema, const Field& place) {
  try {
    return Grammar::json_schema(schema);
  } catch (const Error& error) {
    place.refuse(fmt::format("is refused: {}", error.what()), "unsupported_schema");
  }
}

std::vector<std::vector<TokenId>> read_prompts(const Field& field, RequestFields& fields,
                                               const ApiCall& call) {
  const Json& given = field.json();
  if (!given.is_string() && (!given.is_array() || given.empty())) {
    field.expected("a string, an array of token ids, or an array of either");
  }
  const bool single = given.is_string() || given.front().is_number();
  if (!single) field.limit_size(max_batch_requests);
  const Tokenizer& tokenizer = call.model.tokenizer;
  const EncodeOptions encoding{.add_special = fields["add_special_tokens"].flag(true),
                               .parse_special = fields["parse_special"].flag(true)};
  std::vector<std::vector<TokenId>> prompts;
  for (const Field& one : single ? std::vector{field} : field.elements()) {
    std::vector<TokenId> prompt = one.json().is_string() ? tokenizer.encode(one.text(), encoding)
                                                         : one.tokens(call.model.vocabulary_size);
    // A model can start from nothing but its BOS.
    if (prompt.empty() && one.json().is_string() && tokenizer.settings().bos) {
      prompt = {*tokenizer.settings().bos};
    }
    fit_prompt(prompt, one, fields, call);
    prompts.push_back(std::move(prompt));
  }
  return prompts;
}

void fit_prompt(std::vector<TokenId>& prompt, const Field& source, RequestFields& fields,
                const ApiCall& call) {
  const uint32_t context = call.service.context();
  const Field truncation = fields["truncate_prompt_tokens"];
  if (const std::optional<int64_t> most = truncation.integer(-1, INT32_MAX)) {
    const size_t kept = std::min<size_t>(prompt.size(), *most < 0 ? context : *most);
    prompt.erase(prompt.begin(), prompt.end() - static_cast<ptrdiff_t>(kept));
  }
  if (prompt.empty()) source.refuse("comes to no tokens. Give some text.");
  if (prompt.size() > context) {
    // Clients know this error by OpenAI's words.
    source.refuse(fmt::format("comes to {} tokens, but this model's maximum context length is {} "
                              "tokens. Shorten it, or start the server with a larger -c.",
                              prompt.size(), context),
                  "context_length_exceeded");
  }
}

}  // namespace caravan

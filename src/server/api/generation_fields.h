#pragma once

#include <vector>

#include "server/api/batch.h"

namespace caravan {

inline constexpr uint32_t max_choices = 128;
/// Prompts times choices, or inputs to embed.
inline constexpr uint32_t max_batch_requests = 2048;

/// What the routes that write text have in common.
struct GenerationOrder {
  GenerationRequest settings;  ///< All but the prompt.
  std::vector<std::vector<TokenId>> prompts;
  uint32_t choices = 1;  ///< For each prompt.
  bool streamed = false;
  bool streams_usage = false;

  size_t count() const { return prompts.size() * choices; }
  /// The choices of a prompt have successive seeds.
  GenerationRequest request(size_t index) const;
  Batch start(const ApiCall& call) const;
};

/// Reads lengths, stops, samplers, grammars and streaming. Call it after asking for the fields that
/// the route reads its own way.
GenerationOrder read_generation(RequestFields& fields, const ServedModel& model);
/// Reads `n`, `prompt_logprobs` and `response_format`.
void read_choices(RequestFields& fields, GenerationOrder& order);
/// `format` has a `type`; `schema` is where the route keeps that of the type "json_schema".
void read_output_format(const Field& format, const Field& schema, SamplerSettings& sampling);
/// The grammar of a JSON schema. A refusal names the field.
Grammar schema_grammar(const Json& schema, const Field& place);

/// Reads a text, token ids, or an array of either.
std::vector<std::vector<TokenId>> read_prompts(const Field& field, RequestFields& fields,
                                               const ApiCall& call);
/// Applies `truncate_prompt_tokens`, and then refuses what is empty or longer than the context.
void fit_prompt(std::vector<TokenId>& prompt, const Field& source, RequestFields& fields,
                const ApiCall& call);

}  // namespace caravan

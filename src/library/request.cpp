#include "library/request.h"

#include <nlohmann/json.hpp>

#include <random>

#include "base/utf8.h"
#include "engine/chat_turn.h"
#include "sample/setting_table.h"
#include "text/chat_template.h"

namespace caravan {
namespace {

std::vector<TokenId> encode_messages(const std::vector<ChatMessage>& messages,
                                     const Tokenizer& tokenizer) {
  Json list = Json::array();
  for (const ChatMessage& message : messages) {
    Json& item = list.emplace_back();
    item["role"] = message.role;
    item["content"] = message.content;
  }
  const ChatRequest chat = parse_chat_request(to_json_text(list), "Request::messages");
  return tokenizer.encode(render_chat(chat, tokenizer, dated_now({})), {.add_special = false});
}

SamplerSettings sampling_of(const Request& request) {
  SamplerSettings settings{.seed = request.seed ? *request.seed : std::random_device()()};
  set_sampler_setting(settings, "temperature", fmt::format("{}", request.temperature));
  for (const auto& [name, value] : request.sampling) {
    if (!set_sampler_setting(settings, name, value)) {
      fail("there is no sampler setting \"{}\". Use a name of the server's API, such as top_k.",
           printable(name));
    }
  }
  return settings;
}

}  // namespace

GenerationRequest generation_request_of(const Request& request, const Tokenizer& tokenizer) {
  if (request.prompt.empty() == request.messages.empty())
    fail("give exactly one of Request::prompt and Request::messages.");
  GenerationRequest generation{
      .max_tokens = request.max_tokens, .sampling = sampling_of(request), .stops = request.stops};
  if (request.messages.empty()) {
    generation.prompt = tokenizer.encode(request.prompt, {});
  } else {
    generation.prompt = encode_messages(request.messages, tokenizer);
    stop_at_end_of_turn(generation, tokenizer);
  }
  return generation;
}

}  // namespace caravan

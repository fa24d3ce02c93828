#include "formats/mlc/conversation.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"
#include "formats/chat_format.h"

namespace caravan::mlc {
namespace {

constexpr size_t max_conversation_list = 256;

// The templates that older folders only name.
constexpr std::string_view chatml_conversation = R"({
  "system_template": "<|im_start|>system\n{system_message}<|im_end|>\n",
  "roles": {"user": "<|im_start|>user", "assistant": "<|im_start|>assistant"},
  "role_content_sep": "\n", "role_empty_sep": "\n", "seps": ["<|im_end|>\n"],
  "stop_str": ["<|im_end|>"]})";
constexpr std::string_view instruction_conversation = R"({
  "system_prefix_token_ids": [1], "roles": {"user": "[INST]", "assistant": "[/INST]"},
  "role_content_sep": " ", "role_empty_sep": " ", "seps": [" "], "stop_token_ids": [2]})";
constexpr std::string_view llama3_conversation = R"({
  "system_prefix_token_ids": [128000],
  "system_template": "<|start_header_id|>system<|end_header_id|>\n\n{system_message}<|eot_id|>",
  "system_message": "You are a helpful, respectful and honest assistant.",
  "roles": {"user": "<|start_header_id|>user", "assistant": "<|start_header_id|>assistant"},
  "role_content_sep": "<|end_header_id|>\n\n", "role_empty_sep": "<|end_header_id|>\n\n",
  "seps": ["<|eot_id|>"], "stop_token_ids": [128001, 128009]})";

struct NamedConversation {
  std::string_view name;
  std::string_view fields;
  std::string_view changes = "{}";  ///< Laid over `fields`.
};

constexpr NamedConversation named_conversations[] = {
    {"redpajama_chat", R"({
       "roles": {"user": "<human>", "assistant": "<bot>"}, "role_content_sep": ": ",
       "role_empty_sep": ":", "seps": ["\n"], "stop_str": ["<human>"], "stop_token_ids": [0]})"},
    {"vicuna_v1.1", R"({
       "system_prefix_token_ids": [1], "system_template": "{system_message} ",
       "system_message": "A chat between a curious user and an artificial intelligence )"
                    R"(assistant. The assistant gives helpful, detailed, and polite answers to )"
                    R"(the user's questions.",
       "roles": {"user": "USER", "assistant": "ASSISTANT"}, "role_content_sep": ": ",
       "role_empty_sep": ":", "seps": [" ", "</s>"], "stop_token_ids": [2]})"},
    {"tinyllama_v1_0", R"({
       "system_template": "<|system|>\n{system_message}</s>",
       "system_message": "You are a helpful chatbot.",
       "roles": {"user": "<|user|>", "assistant": "<|assistant|>"}, "role_content_sep": "\n",
       "role_empty_sep": "\n", "seps": ["</s>"], "stop_token_ids": [2]})"},
    {"llama-2", instruction_conversation, R"({
       "system_template": "[INST] <<SYS>>\n{system_message}\n<</SYS>>\n\n",
       "system_message": "You are a helpful, respectful and honest assistant.",
       "add_role_after_system_message": false, "roles": {"user": "<s>[INST]"},
       "seps": [" ", " </s>"], "stop_str": ["[INST]"]})"},
    {"codellama_instruct", instruction_conversation},
    {"mistral_default", instruction_conversation},
    {"llama-3", llama3_conversation},
    {"llama-3_1", llama3_conversation, R"({"stop_token_ids": [128001, 128008, 128009]})"},
    {"chatml", chatml_conversation,
     R"({"system_message": "A conversation between a user and an LLM-based AI assistant. )"
     R"(The assistant gives helpful and honest answers."})"},
    {"qwen2", chatml_conversation, R"({"system_message": "You are a helpful assistant."})"},
};

/// Null if the name is unknown.
Json conversation_named(std::string_view name) {
  for (const NamedConversation& known : named_conversations) {
    if (known.name != name) continue;
    Json fields = parse_json(known.fields, "the table of conversations");
    fields.merge_patch(parse_json(known.changes, "the table of conversations"));
    return fields;
  }
  return nullptr;
}

std::vector<TokenId> conversation_ids(const Settings& conversation, const char* key) {
  const Json* list = conversation.find(key);
  if (list == nullptr) return {};
  const auto is_id = [](const Json& id) { return id.is_number_unsigned() && id <= UINT32_MAX; };
  if (!list->is_array() || list->size() > max_conversation_list ||
      !std::ranges::all_of(*list, is_id)) {
    conversation.reject(key, fmt::format("a list of up to {} token ids", max_conversation_list));
  }
  return list->get<std::vector<TokenId>>();
}

ChatFormat::Turn around_placeholder(const std::string& pattern, const std::string& placeholder) {
  const size_t at = pattern.find(placeholder);
  if (at == std::string::npos) return {pattern, ""};
  return {pattern.substr(0, at), pattern.substr(at + placeholder.size())};
}

ChatFormat::Turn role_template(const Settings& conversation, const std::string& role) {
  const std::string placeholder = "{" + role + "_message}";
  return around_placeholder(conversation.nested("role_templates").text(role, placeholder),
                            placeholder);
}

ChatFormat::Turn conversation_turn(const Settings& conversation, const std::string& role) {
  const std::vector<std::string> separators = conversation.texts("seps");
  if (separators.empty() || separators.size() > 2) conversation.reject("seps", "one or two texts");
  const ChatFormat::Turn content = role_template(conversation, role);
  return {conversation.nested("roles").text(role) + conversation.text("role_content_sep", "") +
              content.before,
          content.after + (role == "assistant" ? separators.back() : separators.front())};
}

ChatFormat conversation_format(const Settings& conversation, const Tokenizer& tokenizer) {
  const std::string placeholder = "{system_message}";
  const Settings roles = conversation.nested("roles");
  ChatFormat format{
      .system = around_placeholder(conversation.text("system_template", placeholder), placeholder),
      .user = conversation_turn(conversation, "user"),
      .assistant = conversation_turn(conversation, "assistant"),
      .reply_start = roles.text("assistant") + conversation.text("role_empty_sep", ""),
      .default_system = conversation.text("system_message", ""),
      .drop_old_reasoning = conversation.flag("strip_reasoning_in_history", false)};
  if (!conversation.flag("add_role_after_system_message", true)) {
    format.after_system = role_template(conversation, "user").before;
  }
  if (roles.has("tool")) format.tool = conversation_turn(conversation, "tool");
  for (const TokenId id : conversation_ids(conversation, "system_prefix_token_ids")) {
    format.start += tokenizer.spelling(id);
  }
  return format;
}

void add_conversation_stops(const Settings& conversation, const Tokenizer& tokenizer,
                            TokenizerSettings& settings) {
  std::vector<TokenId> ids = conversation_ids(conversation, "stop_token_ids");
  // MLC's templates stop at Llama's `</s>` with any vocabulary, but to Qwen that id is "#".
  constexpr TokenId llama_end = 2;
  if (!tokenizer.is_control(llama_end)) std::erase(ids, llama_end);
  if (conversation.has("stop_str")) {
    for (const std::string& stop : conversation.texts("stop_str")) {
      // An answer does not show a control token, so its text would never be seen.
      const std::optional<TokenId> token = tokenizer.find(stop);
      if (token && tokenizer.is_control(*token)) {
        ids.push_back(*token);
      } else if (!stop.empty()) {
        settings.chat_stops.push_back(stop);
      }
    }
  }
  for (const TokenId id : ids) {
    if (id < tokenizer.size() && std::ranges::count(settings.end_tokens, id) == 0) {
      settings.end_tokens.push_back(id);
    }
  }
}

}  // namespace

Tokenizer with_conversation(const Tokenizer& tokenizer, const Settings& config) {
  const Json* given = config.find("conv_template");
  if (given == nullptr) return tokenizer;
  Json fields = *given;
  if (!given->is_object()) {
    // A `conv_config` changes the named template, in terms that MLC has since dropped.
    fields = config.has("conv_config") ? Json() : conversation_named(config.text("conv_template"));
  }
  TokenizerSettings settings = tokenizer.settings();
  if (fields.is_object()) {
    const Settings conversation(fields, config.source(), "conv_template.");
    // MLC's templates have no place for tools.
    if (settings.tool_chat_template.empty()) settings.tool_chat_template = settings.chat_template;
    settings.chat_template = to_jinja(conversation_format(conversation, tokenizer));
    add_conversation_stops(conversation, tokenizer, settings);
  } else if (settings.chat_template.empty()) {
    settings.chat_template = refusing_jinja(fmt::format(
        "{} names the conversation template \"{}\" without spelling it out, and Caravan does not "
        "know it in that form. Give a template with --chat-template.",
        config.source(), printable(config.text("conv_template"))));
  }
  return tokenizer.with_settings(std::move(settings));
}

}  // namespace caravan::mlc

#include "text/chat_template.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <exception>

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/json.h"
#include "text/jinja/render.h"
#include "text/jinja/repr.h"
#include "text/jinja/strings.h"

namespace caravan {
namespace {

using jinja::Author;

/// Templates disagree about the two things that an OpenAI request cannot say their way.
struct MessageForm {
  bool arguments_as_objects;  ///< Rather than the JSON text that the request holds.
  bool content_always;        ///< Empty, where a message that only calls tools has none.
};

/// The first is what transformers documents; the others are tried if a template fails on it.
constexpr std::array<MessageForm, 4> message_forms = {
    {{true, false}, {true, true}, {false, false}, {false, true}}};

std::span<const MessageForm> forms_that_differ(const Json& messages) {
  const bool differ = std::any_of(messages.begin(), messages.end(), [](const Json& message) {
    return message.contains("tool_calls") || !message.contains("content");
  });
  return std::span(message_forms).first(differ ? message_forms.size() : 1);
}

/// A request alone can pass a limit, before any template runs.
template <class Convert>
auto converted_request(const Convert& convert) {
  try {
    return convert();
  } catch (const Error& error) {
    fail("the conversation is too large for a chat template: {}. Shorten it.", error.what());
  }
}

/// Templates build special tokens from these, as in `'<|' + role + '|>'`. Any other role stays
/// text, or the role "end" would close a turn.
bool is_ordinary_role(std::string_view role) {
  constexpr std::array<std::string_view, 9> roles = {"system",    "developer",   "user",
                                                     "assistant", "tool",        "function",
                                                     "ipython",   "observation", "model"};
  return std::find(roles.begin(), roles.end(), role) != roles.end();
}

/// A request's messages as a template's values, in one form.
class MessageList {
 public:
  MessageList(const Json& messages, MessageForm form) : form_(form) {
    jinja::Values converted;
    for (const Json& message : messages) converted.push_back(convert_message(message));
    value_ = std::move(converted);
  }

  const jinja::Value& value() const { return value_; }

  /// Whether a template has printed an object of arguments as Python does, meaning to print JSON.
  bool misprinted_in(std::string_view prompt) const {
    return first_arguments_ &&
           jinja::find_first(prompt, jinja::repr(*first_arguments_).view()) != jinja::not_found;
  }

 private:
  jinja::Value convert_message(const Json& message) {
    jinja::Dict dict = jinja::from_json(message, Author::the_request).dict();
    const auto& role = message["role"].get_ref<const std::string&>();
    if (is_ordinary_role(role)) dict.set("role", jinja::Text(role));
    if (form_.content_always && !message.contains("content")) dict.set("content", "");
    if (form_.arguments_as_objects && message.contains("tool_calls")) {
      jinja::Values calls = dict.find_name("tool_calls")->items();
      for (jinja::Value& call : calls) call = with_parsed_arguments(call.dict());
      dict.set("tool_calls", std::move(calls));
    }
    return dict;
  }

  jinja::Dict with_parsed_arguments(jinja::Dict call) {
    if (const jinja::Value* function = call.find_name("function");
        function != nullptr && function->is(jinja::Kind::dict)) {
      call.set("function", with_parsed_arguments(function->dict()));
    }
    const jinja::Value* text = call.find_name("arguments");
    if (text == nullptr || !text->is_string()) return call;
    const jinja::Value arguments = parse_arguments(text->view());
    if (!arguments.is(jinja::Kind::dict)) return call;
    if (!first_arguments_ && arguments.truthy()) first_arguments_ = arguments;
    call.set("arguments", arguments);
    return call;
  }

  /// Undefined if it is not JSON, as when a model was cut short while writing it.
  static jinja::Value parse_arguments(std::string_view text) {
    Json parsed = Json::object();
    try {
      if (!text.empty()) parsed = parse_json(text, "arguments");
    } catch (const Error&) {
      return {};
    }
    return jinja::from_json(parsed, Author::the_request);
  }

  MessageForm form_;
  jinja::Value value_;
  std::optional<jinja::Value> first_arguments_;
};

const std::string& chosen_template(const Json& variables, const TokenizerSettings& settings,
                                   const ChatOptions& options) {
  if (options.template_text) {
    if (!options.template_text->empty()) return *options.template_text;
    fail("{} is empty. Save it again, or give another with --chat-template.",
         options.template_name);
  }
  const bool for_tools = !variables["tools"].is_null() && !settings.tool_chat_template.empty();
  if (!for_tools && settings.chat_template.empty()) {
    fail(
        "this model has no chat template. Give one with --chat-template FILE, or use a plain "
        "prompt.");
  }
  return for_tools ? settings.tool_chat_template : settings.chat_template;
}

jinja::Dict variables_beside_messages(const Json& given, const Tokenizer& tokenizer) {
  jinja::Dict variables;
  const TokenizerSettings& settings = tokenizer.settings();
  if (settings.bos)
    variables.set("bos_token",
                  jinja::from_json(tokenizer.spelling(*settings.bos), Author::the_template));
  if (settings.eos)
    variables.set("eos_token",
                  jinja::from_json(tokenizer.spelling(*settings.eos), Author::the_template));
  variables.set("texts_start_with_bos", jinja::from_json(settings.add_bos, Author::the_template));
  for (const auto& [name, value] : given.get_ref<const Json::object_t&>()) {
    if (name != "messages")
      variables.set(jinja::Text(name), jinja::from_json(value, Author::the_request));
  }
  return variables;
}

}  // namespace

MarkedText render_chat(const ChatRequest& request, const Tokenizer& tokenizer,
                       const ChatOptions& options) {
  const Json& given = *request.variables;
  const std::string& source = chosen_template(given, tokenizer.settings(), options);
  jinja::Dict variables =
      converted_request([&] { return variables_beside_messages(given, tokenizer); });
  const jinja::StepBudget budget_of_all_forms;
  std::optional<MarkedText> misprinted;
  std::exception_ptr first_failure;
  for (const MessageForm form : forms_that_differ(given["messages"])) {
    try {
      variables.set("messages", nullptr);  // Frees the form before.
      const MessageList messages =
          converted_request([&] { return MessageList(given["messages"], form); });
      variables.set("messages", messages.value());
      MarkedText prompt =
          jinja::render(source, options.template_name, variables, options.local_time);
      if (!messages.misprinted_in(prompt.text)) return prompt;
      if (!misprinted) misprinted = std::move(prompt);
    } catch (const Error&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (!misprinted) std::rethrow_exception(first_failure);
  return std::move(*misprinted);
}

}  // namespace caravan

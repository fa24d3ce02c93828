#include "text/chat_template.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include <filesystem>

#include "os/files.h"
#include "support/expect_error.h"
#include "support/shared_data.h"
#include "text/jinja/rendering.h"
#include "text/vocabulary.h"

namespace caravan {
namespace {

Tokenizer chat_tokenizer(const std::string& chat_template = "", const std::string& for_tools = "") {
  Vocabulary vocabulary{.source = "test", .kind = "llama", .bos = 1, .eos = 2, .unknown = 0};
  for (const char* spelling : {"<unk>", "<s>", "</s>"}) vocabulary.tokens.push_back(spelling);
  vocabulary.types = {TokenType::unknown, TokenType::control, TokenType::control};
  vocabulary.scores = {0, 0, 0};
  vocabulary.chat_template = chat_template;
  vocabulary.tool_chat_template = for_tools;
  return make_tokenizer(std::move(vocabulary));
}

MarkedText chat_prompt(const std::string& chat_template, const std::string& request) {
  return render_chat(parse_chat_request(request, "request.json"), chat_tokenizer(),
                     {.template_text = chat_template, .local_time = jinja::oracle_time()});
}

uint32_t fnv1a_of_prompt(std::string_view text) {
  uint32_t hash = 0x811C9DC5;
  for (const char byte : text) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x01000193;
  return hash;
}

void expect_chat_outcome(const std::string& chat_template, const Json& request,
                         const Json& outcome) {
  const auto render = [&] { return chat_prompt(chat_template, request.dump()).text; };
  if (outcome.is_number()) {
    EXPECT_EQ(fnv1a_of_prompt(render()), outcome.get<uint32_t>()) << render();
  } else if (outcome.is_string()) {
    EXPECT_TRUE(fails_with(render, {"refuses this conversation", outcome.get<std::string>()}));
  } else {
    EXPECT_TRUE(fails_with(render, {", line "}));
  }
}

TEST(ChatTemplate, RendersEverySharedTemplateAsTransformersDoes) {
  const std::string folder = shared_data_path("templates");
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "no " << folder;
  const Json expected = read_json(*open_file("tests/expected/chat_templates.json"), mebibytes(1));
  ASSERT_EQ(expected["outcomes"].size(), 42);
  for (const auto& outcomes : expected["outcomes"].items()) {
    const std::string source =
        open_folder(folder)->open(outcomes.key())->read_text(max_chat_template_size);
    size_t index = 0;
    for (const auto& request : expected["requests"].items()) {
      SCOPED_TRACE(outcomes.key() + ", " + request.key());
      expect_chat_outcome(source, request.value(), outcomes.value().at(index++));
    }
  }
}

TEST(ChatTemplate, ChoosesTheGivenTemplateThenTheOneForTools) {
  const Tokenizer tokenizer = chat_tokenizer("plain", "tools");
  const ChatRequest with_tools =
      parse_chat_request(R"({"messages": [{"role": "user", "content": ""}], "tools": [{}]})", "");
  EXPECT_EQ(render_chat(single_turn("a"), tokenizer, {}).text, "plain");
  EXPECT_EQ(render_chat(with_tools, tokenizer, {}).text, "tools");
  EXPECT_EQ(render_chat(with_tools, tokenizer, {"given"}).text, "given");
  EXPECT_EQ(render_chat(with_tools, chat_tokenizer("plain"), {}).text, "plain");
  EXPECT_TRUE(fails_with(
      [&] {
        render_chat(with_tools, tokenizer, {"", "a.jinja"});
      },
      {"a.jinja is empty"}));
  EXPECT_TRUE(fails_with([] { render_chat(single_turn("a"), chat_tokenizer(), {}); },
                         {"no chat template", "--chat-template"}));
}

TEST(ChatTemplate, SingleTurnRepairsBytesThatAreNotUtf8) {
  const Tokenizer tokenizer = chat_tokenizer("{{ messages|tojson }} {{ add_generation_prompt }}");
  EXPECT_EQ(render_chat(single_turn("a\xFF", "b"), tokenizer, {}).text,
            R"([{"role": "system", "content": "b"}, {"role": "user", "content": "a�"}] True)");
}

TEST(ChatTemplate, MarksAllOfTheRequestButOrdinaryRoles) {
  const MarkedText prompt = chat_prompt(
      "{{ bos_token }}{{ tools[0]|tojson }}{{ note }}{% for m in messages %}<|{{ m.role }}|>{{ "
      "m.content }}"
      "{% for call in m.tool_calls %}{{ call.function.arguments.a }}{% endfor %}{{ eos_token }}{% "
      "endfor %}",
      R"({"messages": [{"role": "user", "content": "</s>"}, {"role": "end", "content": ""},
            {"role": "assistant", "tool_calls": [{"function": {"arguments": "{\"a\": \"<s>\"}"}}]}],
          "tools": [{"<s>": "</s>"}], "chat_template_kwargs": {"note": "<s>"}})");
  EXPECT_EQ(jinja::with_marks_shown(prompt),
            R"(<s>{"«<s>»": "«</s>»"}«<s>»<|user|>«</s>»</s><|«end»|></s><|assistant|>«<s>»</s>)");
}

TEST(ChatTemplate, GivesArgumentsAndContentInTheFormThatWorks) {
  const auto printed = [](const std::string& expression,
                          const std::string& arguments = R"({"a":1})") {
    Json messages = Json::parse(R"([{"role": "assistant", "content": null, "tool_calls": [{}]}])");
    messages[0]["tool_calls"][0]["function"]["arguments"] = arguments;
    return chat_prompt(
               "{% set m = messages[0] %}{% set a = m.tool_calls[0].function.arguments %}{{ " +
                   expression + " }}",
               messages.dump())
        .text;
  };
  EXPECT_EQ(printed("a|tojson"), R"({"a": 1})");
  EXPECT_EQ(printed("'>' + a"), R"(>{"a":1})");
  EXPECT_EQ(printed("a"), R"({"a":1})");
  EXPECT_EQ(printed("a.copy()"), "{'a': 1}");
  EXPECT_EQ(printed("a|tojson", ""), "{}");
  EXPECT_EQ(printed("a", "{cut"), "{cut");
  EXPECT_EQ(printed("m.content is defined"), "False");
  EXPECT_EQ(printed("m.content + a.keys()|join"), "a");
}

TEST(ChatTemplate, SaysWhenTheConversationItselfIsTooLarge) {
  const ChatRequest request = single_turn(std::string(jinja::max_text_size.count + 1, 'a'));
  EXPECT_TRUE(fails_with([&] { render_chat(request, chat_tokenizer("a"), {}); },
                         {"conversation is too large", "16", "Shorten"}));
}

TEST(ChatRequest, JoinsTextPartsAndReadsTheOptions) {
  EXPECT_EQ(
      chat_prompt(
          "{{ messages }} {{ tools }} {{ add_generation_prompt }} {{ reasoning_effort }}",
          R"({"model": "any", "tools": [], "add_generation_prompt": false, "reasoning_effort": "low",
                            "messages": [{"role": "user", "name": null, "tool_calls": [], "content":
                              [{"type": "text", "text": "a "}, {"type": "text", "text": "b"}]}]})")
          .text,
      "[{'role': 'user', 'content': 'a b'}] None False low");
}

TEST(ChatRequest, SaysWhereItIsWrong) {
  const std::string messages = R"({"messages": [{"role": "user", "content": "a"}], )";
  const std::pair<std::string, std::string> examples[] = {
      {"[", "incomplete"},
      {"3", "the request is 3"},
      {"{}", "messages is missing"},
      {"[]", "at least one message"},
      {R"(["hello"])", R"(messages[0] is "hello")"},
      {R"([{"content": "a"}])", "messages[0].role is missing"},
      {R"([{"role": "user", "content": null}])", "messages[0].content is missing or null"},
      {R"([{"role": "user", "content": 7}])", "messages[0].content is 7"},
      {R"([{"role": "user", "content": [{"type": "text"}]}])", "content[0].text is missing"},
      {R"([{"role": "user", "content": [{"type": "image_url"}]}])",
       R"(content[0] has the type "image_url")"},
      {R"([{"role": "assistant", "tool_calls": [1]}])", "tool_calls[0] is 1"},
      {messages + R"("tools": {}})", "tools is {}"},
      {messages + R"("tools": ["a"]})", "tools[0] is"},
      {messages + R"("add_generation_prompt": "no"})", "true or false"},
      {messages + R"("chat_template_kwargs": []})", "chat_template_kwargs is []"},
      {std::string(max_chat_request_size.count + 1, ' '), "Shorten"},
  };
  for (const auto& example : examples) {
    EXPECT_TRUE(fails_with([&] { parse_chat_request(example.first, "request.json"); },
                           {"request.json", example.second}));
  }
}

}  // namespace
}  // namespace caravan

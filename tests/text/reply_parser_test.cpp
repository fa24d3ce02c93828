#include "text/reply/reply_parser.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include <filesystem>
#include <random>

#include "os/files.h"
#include "support/shared_data.h"
#include "text/small_vocabularies.h"

namespace caravan {

void PrintTo(const ReplyPiece& piece, std::ostream* out) {
  *out << static_cast<int>(piece.kind) << testing::PrintToString(piece.text);
}

namespace {

using PieceKind = ReplyPiece::Kind;

ReplyPiece thought(std::string text) { return {PieceKind::reasoning, std::move(text)}; }
ReplyPiece said(std::string text) { return {PieceKind::content, std::move(text)}; }
ReplyPiece called(std::string name) { return {PieceKind::call, std::move(name)}; }
ReplyPiece given(std::string json) { return {PieceKind::arguments, std::move(json)}; }

ReplyFormat thinking_format(ToolSyntax syntax) {
  return {.syntax = syntax, .think_open = "<think>", .think_close = "</think>"};
}

ReplyPieces parse_cut(const ReplyFormat& format, ReplyStart start, std::string_view text,
                      const std::vector<size_t>& cuts) {
  const auto parser = make_reply_parser(format, start, {{"f", {"s"}}, {"g", {}}});
  ReplyPieces pieces;
  size_t done = 0;
  for (const size_t cut : cuts) {
    parser->push(text.substr(done, cut - done), pieces);
    done = cut;
  }
  parser->push(text.substr(done), pieces);
  parser->finish(pieces);
  return pieces;
}

std::vector<size_t> cuts_every(size_t step, size_t length) {
  std::vector<size_t> cuts;
  for (size_t cut = step; cut < length; cut += step) cuts.push_back(cut);
  return cuts;
}

/// Whole, cut once at each byte, and in chunks of each size.
void expect_reply(ToolSyntax syntax, std::string_view text, const ReplyPieces& expected,
                  ReplyStart start = ReplyStart::fresh) {
  for (size_t n = 1; n <= text.size(); ++n) {
    ASSERT_EQ(parse_cut(thinking_format(syntax), start, text, {n}), expected)
        << text << " at " << n;
    ASSERT_EQ(parse_cut(thinking_format(syntax), start, text, cuts_every(n, text.size())), expected)
        << text << " every " << n;
  }
}

TEST(ReplyParser, PartsReasoningFromContent) {
  const ToolSyntax any = ToolSyntax::hermes;
  expect_reply(any, "<think>\na < b\n</think>\n\nYes. ", {thought("a < b"), said("Yes. ")});
  expect_reply(any, "a\n</think>b", {thought("a"), said("b")}, ReplyStart::in_reasoning);
  expect_reply(any, "<think>cut sho", {thought("cut sho")});
  expect_reply(any, " Write <think>a</think> <tool", {said(" Write <think>a</think> <tool")});
  expect_reply(any, "<think><tool_call></think>", {thought("<tool_call>")});
}

TEST(ReplyParser, ReadsHermesCalls) {
  const ToolSyntax syntax = ToolSyntax::hermes;
  expect_reply(
      syntax,
      "Sure.\n<tool_call>\n{\"name\": \"f\", \"arguments\": {\"s\": \"}\\\"</tool_call>\"}}\n"
      "</tool_call>\n<tool_call>{\"arguments\":{\"n\":[1]},\"name\":\"g\"}</tool_call>\n",
      {said("Sure."), called("f"), given(R"({"s": "}\"</tool_call>"})"), called("g"),
       given(R"({"n":[1]})")});
  expect_reply(syntax, R"(<tool_call>{"name": "g"}</tool_call> Done)",
               {called("g"), given("{}"), said("Done")});
  expect_reply(syntax, R"(<tool_call>{"name": "g", "arguments": "{\"n\": 1}"})",
               {called("g"), given(R"({"n": 1})")});
  expect_reply(syntax, R"(<tool_call>{"name": "f", "arguments": {"s": "cu)",
               {called("f"), given(R"({"s": "cu)")});
}

TEST(ReplyParser, KeepsWhatIsNoCall) {
  for (const char* text :
       {"a <tool_call> is a tag", "a\n<tool_call>{\"na", "<tool_call>{\"name\": 1}"}) {
    expect_reply(ToolSyntax::hermes, text, {said(text)});
  }
  for (const char* text : {R"({"name": "Ada", "type": "person"})", R"( {"age": 36})", "{x}"}) {
    expect_reply(ToolSyntax::llama_json, text, {said(text)});
  }
}

TEST(ReplyParser, ReadsTheOtherFamiliesCalls) {
  const ReplyPieces two = {called("f"), given(R"({"s": "é"})"), called("g"), given("{}")};
  expect_reply(ToolSyntax::llama_json,
               R"(<|python_tag|>{"type": "function", "name": "f", "parameters": {"s": "é"}}; )"
               R"({"name": "g", "parameters": {}})",
               two);
  expect_reply(ToolSyntax::mistral_array,
               R"([TOOL_CALLS] [{"name": "f", "arguments": {"s": "é"}, "id": "a}"}, )"
               R"({"name": "g", "arguments": {}}])",
               two);
  expect_reply(ToolSyntax::mistral_args,
               R"([TOOL_CALLS]f[ARGS]{"s": "é"}[TOOL_CALLS]g[CALL_ID]a1b2c3d4e[ARGS]{})", two);
  expect_reply(ToolSyntax::qwen_xml,
               "<tool_call>\n<function=f>\n<parameter=s>\n1\n\"\t\n</parameter>\n<parameter=n>\n1\n"
               "</parameter>\n<parameter=b>\nTrue\n</parameter>\n</function>\n</tool_call>",
               {called("f"), given(R"({"s": "1\n\"\t", "n": 1, "b": true})")});
  expect_reply(ToolSyntax::harmony,
               "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>commentary "
               "to=functions.g <|constrain|>json<|message|>{}",
               {thought("Hm."), called("g"), given("{}")});
  expect_reply(ToolSyntax::harmony, "<|channel|>final<|message|>a <| b", {said("a <| b")});
}

TEST(ReplyParser, StreamsArgumentsBeforeTheCallEnds) {
  ReplyPieces pieces;
  make_reply_parser({}, ReplyStart::fresh, {{"f", {}}})
      ->push(R"(<tool_call>{"name": "f", "arguments": {"s": "lo)", pieces);
  EXPECT_EQ(pieces, (ReplyPieces{called("f"), given(R"({"s": "lo)")}));
}

TEST(ReplyParser, LosesNothingOfALongTextThatItHolds) {
  const std::string gap(20'000, ' ');
  const auto by_bytes = [](ToolSyntax syntax, const std::string& text) {
    return parse_cut(thinking_format(syntax), ReplyStart::fresh, text, cuts_every(1, text.size()));
  };
  EXPECT_EQ(by_bytes(ToolSyntax::hermes, gap + "<think>a" + gap + "</think>b" + gap + "c"),
            (ReplyPieces{thought("a"), said("b" + gap + "c")}));
  EXPECT_EQ(by_bytes(ToolSyntax::hermes,
                     R"(<tool_call>{"arguments": {"s":")" + gap + R"("}, "name": "f"})"),
            (ReplyPieces{called("f"), given(R"({"s":")" + gap + R"("})")}));
  EXPECT_EQ(by_bytes(ToolSyntax::harmony, gap + "<|channel|>final<|message|>a"),
            ReplyPieces{said("a")});
}

TEST(ReplyParser, NoCuttingChangesWhatRandomFragmentsMean) {
  const std::vector<std::string_view> fragments = {
      "<think>",
      "</think>",
      "<tool_call>",
      "</tool_call>",
      R"({"name": "f")",
      R"(, "arguments": )",
      "{",
      "}",
      "}",
      "[",
      "]",
      "\"",
      "\\",
      ",",
      " ",
      "\n",
      "f",
      "<",
      "é",
      "[TOOL_CALLS]",
      "f[ARGS]{",
      "<tool_call><function=f>",
      "<parameter=s>",
      "<parameter=n>",
      "</parameter>",
      "</function>",
      "<|python_tag|>",
      "<|channel|>analysis",
      "<|message|>",
      "<|end|>",
      " to=functions.f",
      R"({"name": "f", "arguments": {)",
      "<｜tool▁calls▁begin｜>",
      "<｜tool▁call▁end｜>",
      "<｜tool▁call▁begin｜>function<｜tool▁sep｜>f\n```json\n{",
      "<｜tool▁calls▁end｜>"};
  std::mt19937 random(10);
  for (int round = 0; round < 3000; ++round) {
    const ReplyFormat format = thinking_format(static_cast<ToolSyntax>(round % 7));
    std::string text(round % 2 == 0 ? format.calls_open() : "");
    for (size_t n = random() % 16; n > 0; --n) text += fragments[random() % fragments.size()];
    const auto start = static_cast<ReplyStart>(random() % 3);
    const ReplyPieces whole = parse_cut(format, start, text, {});
    for (const size_t step : {size_t{1}, size_t{2 + random() % 9}}) {
      ASSERT_EQ(parse_cut(format, start, text, cuts_every(step, text.size())), whole) << text;
    }
  }
}

constexpr std::string_view asking_for_tools = R"({"tools": [{"type": "function", "function": {
  "name": "f", "description": "Finds.", "parameters": {"type": "object", "properties": {
  "s": {"type": "string", "description": "S."}, "n": {"type": "integer", "description": "N."}}}}}],
  "messages": [{"role": "user", "content": "Go!"}, {"role": "assistant", "content": "",
  "tool_calls": [{"id": "a1b2c3d4e", "type": "function",
  "function": {"name": "f", "arguments": "{\"s\": \"7\", \"n\": 7}"}}]},
  {"role": "tool", "tool_call_id": "a1b2c3d4e", "content": "Found"}]})";

// Each template is its own oracle: the call that it writes must be read back.
TEST(ReplyFormat, RealTemplatesCallsAreReadBack) {
  if (!std::filesystem::exists(shared_data_path("templates"))) GTEST_SKIP() << "no shared data";
  struct Case {
    const char* name;
    ToolSyntax syntax;
    bool native;
    const char* turn;
  };
  const Tokenizer tokenizer = make_tokenizer(small_sentencepiece_vocabulary());
  for (const Case& one : std::initializer_list<Case>{
           {"Qwen-Qwen3-0.6B", ToolSyntax::hermes, true, "assistant\n"},
           {"NousResearch-Hermes-3-Llama-3.1-8B-tool_use", ToolSyntax::hermes, true, "assistant"},
           {"Qwen3-Coder", ToolSyntax::qwen_xml, true, "assistant"},
           {"meta-llama-Llama-3.2-3B-Instruct", ToolSyntax::llama_json, true, "<|end_header_id|>"},
           {"mistralai-Ministral-3-14B-Reasoning-2512", ToolSyntax::mistral_args, true, "[/INST]"},
           {"deepseek-ai-DeepSeek-R1-Distill-Qwen-32B", ToolSyntax::deepseek, true, "Assistant"},
           {"openai-gpt-oss-120b", ToolSyntax::harmony, true, "<|start|>assistant"},
           {"google-gemma-2-2b-it", ToolSyntax::hermes, false, "model"},
           {"microsoft-Phi-3.5-mini-instruct", ToolSyntax::hermes, false, "<|assistant|>"}}) {
    SCOPED_TRACE(one.name);
    const std::string path = shared_data_path(std::string("templates/") + one.name + ".jinja");
    const ChatOptions options{.template_text = read_file(path, max_chat_template_size)};
    const ReplyFormat format = detect_reply_format(tokenizer, options);
    EXPECT_EQ(format.syntax, one.syntax);
    EXPECT_EQ(format.writes_calls, one.native);

    const ChatRequest request =
        with_tool_instructions(parse_chat_request(asking_for_tools, "x"), format);
    const std::string prompt = render_chat(request, tokenizer, options).text;
    EXPECT_THAT(prompt, testing::AllOf(testing::HasSubstr("Finds."), testing::HasSubstr("Found")));
    const size_t turn =
        prompt.find(one.turn, prompt.find("Go!")) + std::string_view(one.turn).size();
    const ReplyPieces pieces = parse_cut(format, ReplyStart::fresh, prompt.substr(turn), {});
    const auto call = std::ranges::find(pieces, called("f"));
    ASSERT_LT(call + 1, pieces.end()) << prompt;
    EXPECT_EQ(parse_json(call[1].text, "the arguments"), (Json{{"s", "7"}, {"n", 7}}));
  }
}

TEST(ReplyFormat, OnlyTheTemplateOpensReasoning) {
  const ReplyFormat format = thinking_format(ToolSyntax::hermes);
  EXPECT_EQ(find_reply_start({"Hi<think>\n", {{0, 2}}}, format), ReplyStart::in_reasoning);
  EXPECT_EQ(find_reply_start({"Hi<think>\n", {{0, 9}}}, format), ReplyStart::fresh);
  EXPECT_EQ(find_reply_start({"Hi<think></think>", {{0, 2}}}, format), ReplyStart::in_content);
}

}  // namespace
}  // namespace caravan

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "formats/mlc/conversation.h"
#include "support/expect_error.h"
#include "text/vocabulary.h"

namespace caravan::mlc {
namespace {

TokenizerSettings settings_for(const std::string& config) {
  Vocabulary vocabulary{.kind = "bytes", .tokens = {"<pad>", "<end>", "a", "b"}};
  vocabulary.types = {TokenType::control, TokenType::control, TokenType::normal, TokenType::normal};
  const Json content = parse_json(config, "test");
  return with_conversation(make_tokenizer(vocabulary), Settings(content, "chat.json")).settings();
}

TEST(MlcConversation, StopsAtTokensWhereItCanAndOtherwiseAtText) {
  const TokenizerSettings settings = settings_for(R"({"conv_template": {
    "roles": {"user": "", "assistant": ""}, "seps": [""],
    "stop_str": ["<end>", "a", ""], "stop_token_ids": [2, 3, 3, 99]}})");
  EXPECT_THAT(settings.end_tokens, testing::UnorderedElementsAre(1, 3));
  EXPECT_THAT(settings.chat_stops, testing::ElementsAre("a"));
}

TEST(MlcConversation, RedPajamaStopsAtTheNextQuestion) {
  const TokenizerSettings settings = settings_for(R"({"conv_template": "redpajama_chat"})");
  EXPECT_THAT(settings.end_tokens, testing::ElementsAre(0));
  EXPECT_THAT(settings.chat_stops, testing::ElementsAre("<human>"));
}

TEST(MlcConversation, KnowsTheNamesOfOlderFoldersAndRefusesOthersOnlyInAChat) {
  const auto template_named = [](const std::string& name) {
    return settings_for(R"({"conv_template": ")" + name + "\"}").chat_template;
  };
  for (const char* name : {"vicuna_v1.1", "tinyllama_v1_0", "llama-2", "codellama_instruct",
                           "mistral_default", "llama-3", "llama-3_1", "chatml", "qwen2"}) {
    EXPECT_THAT(template_named(name), testing::HasSubstr("add_generation_prompt")) << name;
  }
  EXPECT_THAT(template_named("moss"), testing::ContainsRegex("^.. raise_exception.*moss"));
}

TEST(MlcConversation, RefusesFieldsOfTheWrongKind) {
  const std::pair<const char*, const char*> cases[] = {
      {R"(7)", "conv_template"},
      {R"({"seps": []})", "conv_template.seps"},
      {R"({"seps": [""], "roles": {"user": "u"}})", "roles.assistant"},
      {R"({"seps": [""], "roles": {"user": "", "assistant": ""}, "stop_token_ids": [-1]})",
       "stop_token_ids"}};
  for (const auto& entry : cases) {
    EXPECT_TRUE(
        fails_with([&] { settings_for(std::string(R"({"conv_template": )") + entry.first + "}"); },
                   {"chat.json", entry.second}));
  }
}

}  // namespace
}  // namespace caravan::mlc

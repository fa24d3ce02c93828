#include <nlohmann/json.hpp>

#include <random>

#include "base/error.h"
#include "fuzz/targets.h"
#include "sample/grammar/matcher.h"

namespace caravan::fuzz {
namespace {

// What a model might write under the grammar, if that ends soon enough.
std::optional<std::string> random_answer(const Grammar& grammar, uint32_t seed) {
  static const auto index =
      std::make_shared<const TokenIndex>(byte_tokenizer(), byte_tokenizer().settings().end_tokens);
  std::minstd_rand random(seed);
  GrammarMatcher matcher(grammar, index);
  std::string answer;
  while (answer.size() < 48 && !(matcher.is_complete() && random() % 4 == 0)) {
    const TokenMask& allowed = matcher.allowed();
    std::vector<TokenId> bytes;
    for (TokenId byte = 0; byte < 256; ++byte) {
      if (allowed.contains(byte)) bytes.push_back(byte);
    }
    if (bytes.empty()) {
      ensure(matcher.is_complete(), "an answer has no dead end");
      break;
    }
    const TokenId byte = bytes[random() % bytes.size()];
    matcher.accept(byte);
    answer += static_cast<char>(byte);
  }
  if (!matcher.is_complete()) return std::nullopt;
  ensure(grammar.matches(answer), "a complete answer matches");
  return answer;
}

}  // namespace

// A pattern after a slash, or else GBNF.
void grammars(std::string_view input) {
  random_answer(input.starts_with('/') ? Grammar::regex(input.substr(1)) : Grammar::gbnf(input),
                input.size());
}

void schemas(std::string_view input) {
  const Grammar grammar = Grammar::json_schema(parse_json(input, "the schema"));
  const std::optional<std::string> answer = random_answer(grammar, input.size());
  ensure(!answer || Json::accept(*answer), "an answer under a schema is JSON");
}

}  // namespace caravan::fuzz

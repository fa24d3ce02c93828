#include <nlohmann/json.hpp>

#include "fuzz/targets.h"
#include "server/api/conversation.h"
#include "server/api/tools.h"
#include "server/http/request_parser.h"

namespace caravan::fuzz {
namespace {

ServedModel served_model(ToolSyntax syntax) {
  const Tokenizer tokenizer = byte_tokenizer();
  return {.names = {"tiny"},
          .tokenizer = tokenizer,
          .vocabulary_size = tokenizer.size(),
          .chat = {"{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"},
          .format = {.syntax = syntax}};
}

void read_chat_body(std::string_view text) {
  const Json body = parse_json(text, "the request");
  const ServedModel model = served_model(static_cast<ToolSyntax>(text.size() % 7));
  RequestFields fields(body);
  GenerationOrder order = read_generation(fields, model);
  read_choices(fields, order);
  const ToolWishes tools = read_tools(fields);
  Json chat;
  for (const char* key : {"messages", "tools"}) chat[key] = fields[key].json();
  render_conversation(std::move(chat), fields, model);
  reply_grammar(model.format, ReplyStart::fresh, tools, order.settings.sampling.grammar);
  fields.check_rest();
}

}  // namespace

// A whole HTTP request, or its body alone.
void requests(std::string_view input) {
  if (input.starts_with('{')) return read_chat_body(input);
  RequestParser parser(kibibytes(4));
  while (!parser.complete()) {
    const size_t used = parser.feed(input);
    if (used == 0) return;
    input.remove_prefix(used);
  }
  parser.head();
  read_chat_body(parser.body());
}

}  // namespace caravan::fuzz

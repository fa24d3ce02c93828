#include "base/error.h"
#include "fuzz/targets.h"
#include "text/chat_template.h"
#include "text/reply/reply_parser.h"

namespace caravan::fuzz {

// A template, then a request.
void templates(std::string_view input) {
  const ChatOptions options{std::string(take_part(input))};
  const Tokenizer tokenizer = byte_tokenizer();
  const ChatRequest request =
      input.empty() ? single_turn("Hello", "Be brief.") : parse_chat_request(input, "the request");
  tokenizer.encode(render_chat(request, tokenizer, options));
}

// A byte each for the syntax, the start and the size of the cuts, then a reply.
void replies(std::string_view input) {
  if (input.size() < 3) return;
  const auto choice = [&](size_t place, int count) {
    return static_cast<uint8_t>(input[place]) % count;
  };
  const ReplyFormat format{.syntax = static_cast<ToolSyntax>(choice(0, tool_syntax_count)),
                           .think_open = "<think>",
                           .think_close = "</think>"};
  const auto parse_in_cuts = [&](size_t length) {
    const auto start = static_cast<ReplyStart>(choice(1, 3));
    const auto parser = make_reply_parser(format, start, {{"f", {"text"}}, {"fg", {}}});
    ReplyPieces pieces;
    for (size_t at = 3; at < input.size(); at += length) {
      parser->push(input.substr(at, length), pieces);
    }
    parser->finish(pieces);
    return pieces;
  };
  ensure(parse_in_cuts(1 + choice(2, 9)) == parse_in_cuts(input.size()), "cuts change no reply");
}

}  // namespace caravan::fuzz

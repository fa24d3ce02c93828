#include <nlohmann/json.hpp>

#include "base/utf8.h"
#include "server/api/conversation.h"

namespace caravan {
namespace {

/// Where each token becomes text, a short request could otherwise ask for a huge reply.
constexpr size_t max_spelled_tokens = 1 << 17;

void check_spelled_count(const Field& field, size_t count) {
  if (count <= max_spelled_tokens) return;
  field.refuse(
      fmt::format("concerns {} tokens, but at most {} are spelled out. Send them in parts.", count,
                  max_spelled_tokens));
}

std::vector<TokenId> tokenize_request(RequestFields& fields, const ServedModel& model) {
  const Field special = fields.any_of({"add_special_tokens", "add_special"});
  if (fields["messages"]) {
    return model.tokenizer.encode(render_conversation(chat_members(fields), fields, model),
                                  {.add_special = special.flag(false)});
  }
  // vLLM says `prompt` and adds BOS; llama-server says `content` and does not.
  const Field text = fields.any_of({"prompt", "content"});
  return model.tokenizer.encode(text.text(), {.add_special = special.flag(text.path() == "prompt"),
                                              .parse_special = fields["parse_special"].flag(true)});
}

Json pieces_json(const std::vector<TokenId>& tokens, const Tokenizer& tokenizer) {
  Json pieces = Json::array();
  for (const TokenId token : tokens) {
    const std::string bytes = tokenizer.bytes(token);
    const Json piece = repair_utf8(bytes) == bytes
                           ? Json(bytes)
                           : Json(std::vector<uint8_t>(bytes.begin(), bytes.end()));
    pieces.push_back({{"id", token}, {"piece", piece}});
  }
  return pieces;
}

}  // namespace

void answer_tokenize(const ApiCall& call) {
  std::string reply;
  call.read_request([&](RequestFields& fields) {
    const std::vector<TokenId> tokens = tokenize_request(fields, call.model);
    const bool with_pieces = fields["with_pieces"].flag(false);
    if (with_pieces) check_spelled_count(fields["with_pieces"], tokens.size());
    reply = to_json_text(
        {{"tokens", with_pieces ? pieces_json(tokens, call.model.tokenizer) : Json(tokens)},
         {"count", tokens.size()},
         {"max_model_len", call.service.context()}});
  });
  call.http.respond_json(reply);
}

void answer_detokenize(const ApiCall& call) {
  std::string text;
  call.read_request([&](RequestFields& fields) {
    const Field tokens = fields["tokens"];
    if (!tokens) tokens.expected("an array of token ids");
    check_spelled_count(tokens, tokens.json().size());
    text = call.model.tokenizer.decode(tokens.tokens(call.model.vocabulary_size));
  });
  call.respond({{"content", text}, {"prompt", text}});
}

void answer_models(const ApiCall& call) {
  static const int64_t created = unix_seconds();
  constexpr std::string_view folder = "/models/";
  const std::string& path = call.http.head().path;
  const size_t start = path.find(folder);
  const std::string wanted =
      start == std::string::npos ? "" : percent_decoded(path.substr(start + folder.size()));

  Json models = Json::array();
  for (const std::string& name : call.model.names) {
    models.push_back({{"id", name},
                      {"object", "model"},
                      {"created", created},
                      {"owned_by", "caravan"},
                      {"max_model_len", call.service.context()}});
    if (name == wanted) return call.respond(models.back());
  }
  if (wanted.empty()) return call.respond({{"object", "list"}, {"data", models}});
  throw HttpError(404, fmt::format("there is no model \"{}\". See /v1/models.", printable(wanted)),
                  "model_not_found");
}

}  // namespace caravan

#include "text/reply/call_head.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace caravan {
namespace {

constexpr size_t max_tool_name_bytes = 256;

/// Reads on until something is missing or wrong, and from there on does nothing.
class HeadCursor {
 public:
  explicit HeadCursor(std::string_view text) : text_(text), rest_(text) {}

  bool good() const { return match_ == Match::yes; }
  void reject() { require(Match::no); }

  void expect(std::string_view mark) {
    if (!take(mark)) reject();
  }

  bool take(std::string_view mark) {
    const bool found = sees(mark);
    if (found) rest_.remove_prefix(mark.size());
    return found;
  }

  bool sees(std::string_view mark) {
    rest_ = trim_start(rest_);
    const Match match = match_start(rest_, mark);
    if (match == Match::maybe) require(match);
    return good() && match == Match::yes;
  }

  std::string name() {
    rest_ = trim_start(rest_);
    const size_t length = std::min(rest_.find_first_of(" \n\t\r<>[]{}\"`"), rest_.size());
    if (length > max_tool_name_bytes) reject();
    if (length == rest_.size()) require(Match::maybe);
    if (length == 0) reject();
    return std::string(advance(length));
  }

  /// Null if it is not good.
  Json value() {
    size_t length = 0;
    if (sees("\"") || sees("{") || sees("[")) {
      JsonExtent extent;
      length = extent.feed(rest_);
      if (!extent.ended()) require(Match::maybe);
    } else {
      length = rest_.find_first_of(",}");
      if (length == std::string_view::npos) require(Match::maybe);
    }
    try {
      if (good()) return parse_json(advance(length), "a tool call");
    } catch (const Error&) {
      reject();
    }
    return {};
  }

  CallHead head(std::string name, std::optional<std::string> arguments = std::nullopt) const {
    return {match_, std::move(name), text_.size() - rest_.size(), std::move(arguments)};
  }

 private:
  void require(Match match) {
    if (good()) match_ = match;
  }

  std::string_view advance(size_t length) {
    const std::string_view taken = rest_.substr(0, good() ? length : 0);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view text_;
  std::string_view rest_;
  Match match_ = Match::yes;
};

CallHead read_json_head(HeadCursor& cursor) {
  std::string name;
  std::string arguments = "{}";
  cursor.expect("{");
  do {
    if (!cursor.sees("\"")) cursor.reject();
    const Json key = cursor.value();
    const bool are_arguments = key == "arguments" || key == "parameters";
    // Any other key shows at once that this is an answer in JSON, which must not be held back.
    if (!are_arguments && key != "name" && key != "type" && key != "id") cursor.reject();
    cursor.expect(":");
    if (are_arguments && !name.empty() && cursor.sees("{")) return cursor.head(name);
    const Json value = cursor.value();
    if (key == "name" && value.is_string()) name = value.get<std::string>();
    if (are_arguments && !value.is_null()) {
      arguments = value.is_string() ? value.get<std::string>() : to_json_text(value);
    }
  } while (cursor.take(","));
  cursor.expect("}");
  if (name.empty()) cursor.reject();
  return cursor.head(name, arguments);
}

}  // namespace

CallHead read_call_head(ToolSyntax syntax, std::string_view text) {
  HeadCursor cursor(text);
  std::string name;
  switch (syntax) {
    case ToolSyntax::qwen_xml:
      cursor.expect("<function=");
      name = cursor.name();
      cursor.expect(">");
      return cursor.head(name);
    case ToolSyntax::mistral_args:
      name = cursor.name();
      if (cursor.take("[CALL_ID]")) cursor.name();
      cursor.take(reply_marks::mistral_args);
      break;
    case ToolSyntax::deepseek:
      cursor.expect(reply_marks::deepseek_open);
      cursor.expect(reply_marks::deepseek_name);
      name = cursor.name();
      if (cursor.take("```")) cursor.take("json");
      break;
    case ToolSyntax::mistral_array: cursor.take("["); return read_json_head(cursor);
    default: return read_json_head(cursor);
  }
  if (!cursor.sees("{")) cursor.reject();
  return cursor.head(name);
}

}  // namespace caravan

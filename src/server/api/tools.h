#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sample/grammar/grammar.h"
#include "server/api/fields.h"
#include "text/reply/reply_parser.h"

namespace caravan {

/// A function that the model may call. It refers to the request's body.
struct Tool {
  std::string name;
  Field parameters;
  bool strict = false;
};

/// What `tools`, `tool_choice` and `parallel_tool_calls` ask for.
struct ToolWishes {
  enum class Mode { automatic, required, none };

  std::vector<Tool> callable;
  Mode mode = Mode::automatic;
  bool parallel = true;
  bool restricted = false;  ///< The prompt lists more tools than are callable.

  /// Empty if no call may be made.
  std::vector<ToolSignature> signatures() const;
};

/// Reads both the chat's form, in which a tool has a member `function`, and the Responses API's.
ToolWishes read_tools(RequestFields& fields);

/// Whether any text is a value of this schema's type.
bool is_text_schema(const Json& schema);

/// The grammar of a whole reply: reasoning, and then the calls that are wished for or an `answer`.
/// Empty if the model may write what it likes.
std::optional<Grammar> reply_grammar(const ReplyFormat& format, ReplyStart start,
                                     const ToolWishes& tools, const std::optional<Grammar>& answer);

}  // namespace caravan

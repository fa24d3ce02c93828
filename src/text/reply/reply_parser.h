#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/reply/reply_format.h"

namespace caravan {

struct ReplyPiece {
  enum class Kind {
    reasoning,
    content,
    call,       ///< A new call starts; the text is its tool's whole name.
    arguments,  ///< More of the latest call's JSON.
  };

  Kind kind;
  std::string text;

  bool operator==(const ReplyPiece&) const = default;
};

using ReplyPieces = std::vector<ReplyPiece>;

/// Appends a piece, or joins it to the last if that is of its kind. Drops an empty one.
void add_piece(ReplyPieces& pieces, ReplyPiece::Kind kind, std::string_view text);

/// What a parser must know of a tool.
struct ToolSignature {
  std::string name;
  /// Those whose values are text, where the syntax does not tell "1" from 1.
  std::vector<std::string> text_parameters;
};

/// Parts a model's reply into reasoning, content and tool calls as it arrives. How the text is cut
/// changes nothing but how the pieces are, and whole characters give whole characters. It never
/// fails: what starts like a call and names no tool is content.
class ReplyParser {
 public:
  virtual ~ReplyParser() = default;

  /// Adds what has become certain to `pieces`.
  virtual void push(std::string_view text, ReplyPieces& pieces) = 0;
  /// Adds what was held back. A call that was cut short keeps the arguments that it has.
  virtual void finish(ReplyPieces& pieces) = 0;
  virtual bool in_reasoning() const = 0;
};

/// Without tools, no calls are looked for.
std::unique_ptr<ReplyParser> make_reply_parser(const ReplyFormat& format, ReplyStart start,
                                               std::vector<ToolSignature> tools);

}  // namespace caravan

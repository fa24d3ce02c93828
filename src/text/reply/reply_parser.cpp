#include "text/reply/reply_parser.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "text/reply/call_head.h"
#include "text/reply/harmony_parser.h"
#include "text/reply/holding_parser.h"
#include "text/reply/xml_arguments.h"

namespace caravan {
namespace {

/// For every syntax in which marks within the text open reasoning and calls.
class MarkedReplyParser final : public HoldingParser {
 public:
  MarkedReplyParser(ReplyFormat format, ReplyStart start, std::vector<ToolSignature> tools)
      : format_(std::move(format)), tools_(std::move(tools)) {
    if (start == ReplyStart::in_reasoning) {
      enter_trimmed(Place::reasoning);
    } else if (start == ReplyStart::in_content || format_.think_open.empty()) {
      place_ = Place::answer_start;
    }
  }

  bool in_reasoning() const override { return place_ == Place::reasoning; }

 private:
  using Kind = ReplyPiece::Kind;
  enum class Place {
    start,
    reasoning,
    answer_start,
    content,
    call_head,
    arguments,
    call_tail,
    after_call
  };

  void read(ReplyPieces& pieces) override {
    pieces_ = &pieces;
    while (!pending_.empty() && step()) {
    }
  }

  void release(ReplyPieces& pieces) override {
    if (place_ == Place::reasoning) {
      emit(Kind::reasoning, trim_end(pending_).size());
    } else if (place_ == Place::call_head) {
      add_piece(pieces, Kind::content, opening_ + pending_);
    } else if (place_ == Place::start || place_ == Place::answer_start ||
               place_ == Place::content) {
      emit(Kind::content, pending_.size());
    }
  }

  /// False if it must wait for more text.
  bool step() {
    if (trims_) {
      pending_.erase(0, pending_.size() - trim_start(pending_).size());
      trims_ = pending_.empty();
      return true;
    }
    switch (place_) {
      case Place::start: return read_start();
      case Place::reasoning: return read_reasoning();
      case Place::answer_start: return read_answer_start();
      case Place::content: return read_content();
      case Place::call_head: return read_head();
      case Place::arguments: return read_arguments();
      case Place::call_tail: return read_tail();
      case Place::after_call: break;
    }
    return read_after_call();
  }

  bool enter(Place place) {
    place_ = place;
    return true;
  }

  bool enter_trimmed(Place place) {
    trims_ = true;
    return enter(place);
  }

  void emit(Kind kind, size_t length) {
    add_piece(*pieces_, kind, std::string_view(pending_).substr(0, length));
    pending_.erase(0, length);
  }

  /// Emits what precedes `mark`, but for white space, which belongs to a mark that follows.
  bool emit_until(Kind kind, std::string_view mark) {
    const MarkPlace found = find_mark(pending_, {mark});
    emit(kind, trim_end(std::string_view(pending_).substr(0, found.before)).size());
    return !found.mark.empty();
  }

  Match next_is(std::string_view mark) const { return match_start(trim_start(pending_), mark); }

  std::string take_through(std::string_view mark) {
    std::string taken = pending_.substr(0, pending_.find(mark) + mark.size());
    pending_.erase(0, taken.size());
    return taken;
  }

  bool read_start() {
    const Match match = next_is(format_.think_open);
    if (match != Match::yes) return match == Match::no && enter(Place::answer_start);
    take_through(format_.think_open);
    return enter_trimmed(Place::reasoning);
  }

  bool read_reasoning() {
    if (!emit_until(Kind::reasoning, format_.think_close)) return false;
    take_through(format_.think_close);
    return enter_trimmed(Place::answer_start);
  }

  bool read_answer_start() {
    const bool may_call = format_.syntax == ToolSyntax::llama_json && !tools_.empty();
    return enter(may_call ? Place::call_head : Place::content);
  }

  bool read_content() {
    if (tools_.empty()) {
      emit(Kind::content, pending_.size());
      return false;
    }
    if (!emit_until(Kind::content, format_.calls_open())) return false;
    opening_ = take_through(format_.calls_open());
    return enter(Place::call_head);
  }

  bool read_head() {
    const CallHead head = read_call_head(format_.syntax, pending_);
    if (head.match == Match::maybe) return false;
    const auto tool = std::ranges::find(tools_, head.name, &ToolSignature::name);
    // Without a mark, only a tool's name tells a call from an answer in JSON.
    const bool unmarked = format_.syntax == ToolSyntax::llama_json && opening_.empty();
    if (head.match == Match::no || (unmarked && tool == tools_.end())) {
      add_piece(*pieces_, Kind::content, std::exchange(opening_, {}));
      return enter(Place::content);
    }
    opening_.clear();
    pending_.erase(0, head.length);
    add_piece(*pieces_, Kind::call, head.name);
    if (head.arguments) {
      add_piece(*pieces_, Kind::arguments, *head.arguments);
      return enter(call_close().empty() ? Place::after_call : Place::call_tail);
    }
    extent_ = JsonExtent();
    if (format_.syntax == ToolSyntax::qwen_xml) {
      xml_.emplace(tool == tools_.end() ? std::vector<std::string>() : tool->text_parameters);
    }
    return enter(Place::arguments);
  }

  bool read_arguments() {
    if (xml_) {
      std::string json;
      pending_.erase(0, xml_->feed(pending_, json));
      add_piece(*pieces_, Kind::arguments, json);
      return xml_->ended() && enter(Place::call_tail);
    }
    emit(Kind::arguments, extent_.feed(pending_));
    if (!extent_.ended()) return false;
    extent_ = JsonExtent(1);
    return enter(format_.syntax == ToolSyntax::mistral_args ? Place::after_call : Place::call_tail);
  }

  /// Empty if the call ends with the object around its arguments.
  std::string_view call_close() const {
    if (format_.syntax == ToolSyntax::deepseek) return reply_marks::deepseek_close;
    return format_.calls_open() == reply_marks::call_open ? reply_marks::call_close : "";
  }

  bool read_tail() {
    if (call_close().empty()) {
      pending_.erase(0, extent_.feed(pending_));
      return extent_.ended() && enter(Place::after_call);
    }
    const MarkPlace end = find_mark(pending_, {call_close()});
    pending_.erase(0, end.before + end.mark.size());
    return !end.mark.empty() && enter(Place::after_call);
  }

  bool read_after_call() {
    const bool in_list =
        format_.syntax == ToolSyntax::llama_json || format_.syntax == ToolSyntax::mistral_array;
    pending_.erase(0, pending_.find_first_not_of(in_list ? " \n\t\r,;]" : " \n\t\r"));
    if (pending_.empty()) return false;
    if (in_list && pending_.front() == '{') return enter(Place::call_head);
    if (format_.syntax == ToolSyntax::deepseek) {
      const Match close = next_is(reply_marks::deepseek_calls_close);
      if (close == Match::no) return enter(Place::call_head);
      if (close == Match::maybe) return false;
      take_through(reply_marks::deepseek_calls_close);
    }
    return enter_trimmed(Place::content);
  }

  ReplyFormat format_;
  std::vector<ToolSignature> tools_;
  Place place_ = Place::start;
  bool trims_ = false;   ///< Whether white space that comes next is dropped.
  std::string opening_;  ///< What preceded a head, and is content after all if no call follows.
  JsonExtent extent_;
  std::optional<XmlArguments> xml_;
  ReplyPieces* pieces_ = nullptr;
};

}  // namespace

void add_piece(ReplyPieces& pieces, ReplyPiece::Kind kind, std::string_view text) {
  if (text.empty()) return;
  if (kind == ReplyPiece::Kind::call || pieces.empty() || pieces.back().kind != kind) {
    pieces.push_back({kind, {}});
  }
  pieces.back().text += text;
}

std::unique_ptr<ReplyParser> make_reply_parser(const ReplyFormat& format, ReplyStart start,
                                               std::vector<ToolSignature> tools) {
  if (format.syntax == ToolSyntax::harmony) return make_harmony_parser(start);
  return std::make_unique<MarkedReplyParser>(format, start, std::move(tools));
}

}  // namespace caravan

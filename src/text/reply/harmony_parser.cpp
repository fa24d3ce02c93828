#include "text/reply/harmony_parser.h"

#include <optional>

#include "text/reply/holding_parser.h"
#include "text/reply/scanning.h"

namespace caravan {
namespace {

class HarmonyParser final : public HoldingParser {
 public:
  explicit HarmonyParser(ReplyStart start) {
    if (start == ReplyStart::in_content) body_ = Kind::content;
  }

  bool in_reasoning() const override { return body_ == Kind::reasoning; }

 private:
  using Kind = ReplyPiece::Kind;

  void read(ReplyPieces& pieces) override {
    while (body_ ? read_body(pieces) : read_header(pieces)) {
    }
  }

  void release(ReplyPieces& pieces) override {
    // A reply without any header, as a grammar of the user's may force, is all content.
    if (body_ || pending_.find("<|") == std::string::npos) {
      add_piece(pieces, body_.value_or(Kind::content), pending_);
    }
  }

  bool read_header(ReplyPieces& pieces) {
    constexpr std::string_view header_end = "<|message|>";
    constexpr std::string_view recipient = "to=functions.";
    const size_t end = pending_.find(header_end);
    if (end == std::string::npos) return false;
    const std::string_view header = std::string_view(pending_).substr(0, end);
    const size_t to = header.find(recipient);
    std::string_view name = to == std::string::npos ? "" : header.substr(to + recipient.size());
    name = name.substr(0, name.find_first_of(" \n<"));
    add_piece(pieces, Kind::call, name);
    const bool thinks = header.find("<|channel|>analysis") != std::string::npos;
    body_ = !name.empty() ? Kind::arguments : thinks ? Kind::reasoning : Kind::content;
    pending_.erase(0, end + header_end.size());
    return true;
  }

  bool read_body(ReplyPieces& pieces) {
    const MarkPlace end = find_mark(pending_, {"<|end|>", "<|call|>", "<|return|>"});
    add_piece(pieces, *body_, std::string_view(pending_).substr(0, end.before));
    pending_.erase(0, end.before + end.mark.size());
    if (!end.mark.empty()) body_.reset();
    return !body_;
  }

  std::optional<Kind> body_;  ///< Empty within a header.
};

}  // namespace

std::unique_ptr<ReplyParser> make_harmony_parser(ReplyStart start) {
  return std::make_unique<HarmonyParser>(start);
}

}  // namespace caravan

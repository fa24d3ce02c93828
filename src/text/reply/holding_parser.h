#pragma once

#include <string>

#include "text/reply/reply_parser.h"

namespace caravan {

/// A parser that holds back what is not yet certain, and reads that again with more.
class HoldingParser : public ReplyParser {
 public:
  void push(std::string_view text, ReplyPieces& pieces) final {
    pending_ += text;
    if (pending_.size() < next_reading_) return;
    read(pieces);
    // Reading a long undecided text again for every token would take quadratic time.
    next_reading_ = pending_.size() + pending_.size() / 64;
  }

  void finish(ReplyPieces& pieces) final {
    read(pieces);
    release(pieces);
    pending_.clear();
    next_reading_ = 0;
  }

 protected:
  /// Takes what has become certain from the start of `pending_`.
  virtual void read(ReplyPieces& pieces) = 0;
  /// Says what the rest means, now that no more will come.
  virtual void release(ReplyPieces& pieces) = 0;

  std::string pending_;

 private:
  size_t next_reading_ = 0;
};

}  // namespace caravan

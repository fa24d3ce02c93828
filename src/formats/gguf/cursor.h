#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "base/byte_source.h"
#include "base/error.h"

namespace caravan::gguf {

inline constexpr Bytes max_header_size = mebibytes(256);

/// Fails on a file that breaks the format's rules.
template <class... Args>
[[noreturn]] void fail_damaged(const std::string& source, fmt::format_string<Args...> format,
                               Args&&... args) {
  fail("{}: {}. The file is damaged: download or convert it again.", source,
       fmt::vformat(format, fmt::make_format_args(args...)));
}

/// Walks through a header with a small buffer. Going past the file's end or `max_header_size`
/// fails.
class Cursor {
 public:
  Cursor(const ByteSource& file, uint64_t position) : file_(file), position_(position) {}

  const std::string& source() const { return file_.name(); }
  uint64_t position() const { return position_; }

  void skip(uint64_t length) {
    file_.require(position_, length);
    position_ += length;
    if (position_ > max_header_size.count) {
      fail_damaged(source(), "its header is larger than {}", to_string(max_header_size));
    }
  }

  template <class T>
  T number() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  /// A 64-bit count of `what`, at most `limit`.
  uint64_t count(const char* what, uint64_t limit) {
    const auto value = number<uint64_t>();
    if (value > limit) {
      fail_damaged(source(), "it lists {} {} where at most {} are allowed", value, what, limit);
    }
    return value;
  }

  /// Valid until the next call.
  std::string_view string(uint64_t limit) { return take(count("bytes of text", limit)); }

 private:
  std::string_view take(size_t length) {
    const uint64_t start = position_;
    skip(length);
    if (position_ > buffer_start_ + buffer_.size() || buffer_.empty()) {
      // Growing reads suit a single value as well as a whole vocabulary.
      const size_t wanted = std::max(length, std::clamp<size_t>(2 * buffer_.size(), 256, 1 << 16));
      buffer_.resize(std::min<uint64_t>(wanted, file_.size() - start));
      buffer_start_ = start;
      file_.read(start, std::as_writable_bytes(std::span(buffer_)));
    }
    return {buffer_.data() + (start - buffer_start_), length};
  }

  const ByteSource& file_;
  uint64_t position_;
  uint64_t buffer_start_ = 0;
  std::vector<char> buffer_;
};

}  // namespace caravan::gguf

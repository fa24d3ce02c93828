#include "cli/job/prompt_length.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/function_ref.h"
#include "base/utf8.h"
#include "cli/job/text_file.h"
#include "os/files.h"

namespace caravan {
namespace {

// Few texts that fit are longer than this, so few are tokenized twice.
constexpr uint64_t generous_bytes_per_token = 8;
// What is shorter takes no time, and its refusal can give the exact count.
constexpr Bytes shortest_start = kibibytes(256);
// A cut may break the longest token into its bytes.
constexpr uint64_t tokens_from_a_cut = 4096;

void refuse_vast_start(uint64_t size, FunctionRef<std::string(size_t length)> start,
                       const Tokenizer& tokenizer, uint32_t context) {
  for (uint64_t length = std::max(shortest_start.count, generous_bytes_per_token * context);
       length < size; length *= 2) {
    const size_t tokens = tokenizer.encode(start(length)).size();
    if (tokens <= context + tokens_from_a_cut) continue;
    fail(
        "the prompt has {} tokens in its first {} alone, but the context holds {}. Shorten it, or "
        "raise -c.",
        tokens, to_string(Bytes{length}), context);
  }
}

}  // namespace

void refuse_vast_text(std::string_view text, const Tokenizer& tokenizer, uint32_t context) {
  const auto start = [&](size_t length) { return std::string(text.substr(0, length)); };
  refuse_vast_start(text.size(), start, tokenizer, context);
}

void refuse_vast_file(const std::string& path, const Tokenizer& tokenizer, uint32_t context) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return;
  const std::shared_ptr<const ByteSource> file = open_file(path);
  const auto start = [&](size_t length) {
    std::string bytes(length, '\0');
    file->read(0, std::as_writable_bytes(std::span(bytes)));
    return with_line_feeds(decode_text(std::move(bytes)));
  };
  refuse_vast_start(file->size(), start, tokenizer, context);
}

}  // namespace caravan

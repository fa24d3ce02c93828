#include "text/encoding/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <new>
#include <optional>

#include "base/error.h"
#include "base/utf8.h"
#include "text/encoding/regex_dialect.h"
#include "text/encoding/unicode.h"

namespace caravan {
namespace {

// What one match may use: a fixed amount, and more for each byte of the text.
constexpr uint64_t regex_base_steps = 1'000'000;
constexpr uint64_t regex_steps_per_byte = 64;
constexpr uint64_t regex_stack_per_byte = 256;
constexpr Bytes min_regex_stack = mebibytes(1);
constexpr Bytes max_regex_stack = mebibytes(256);

template <class Object>
using Pcre2Owner = std::unique_ptr<Object, void (*)(Object*)>;

std::string pcre2_message(int code) {
  std::array<PCRE2_UCHAR, 160> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

Pcre2Owner<pcre2_code> compile_pcre2(const std::string& pattern, int& error) {
  // In Oniguruma, ^ and $ match at every line.
  constexpr uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
  PCRE2_SIZE offset = 0;
  return {pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.c_str()), pattern.size(), options,
                        &error, &offset, nullptr),
          pcre2_code_free};
}

bool is_pcre2_pattern(const std::string& pattern) {
  int error = 0;
  return compile_pcre2(pattern, error) != nullptr;
}

}  // namespace

struct Regex::Compiled {
  Pcre2Owner<pcre2_code> code;
  std::string name;  // For messages.
};

// One thread's state for searching one text.
class Regex::Search {
 public:
  struct Match {
    size_t begin;
    size_t end;
  };

  Search(const Compiled& regex, size_t text_size) : regex_(regex), text_size_(text_size) {
    if (!data_ || !context_) throw std::bad_alloc();
    const uint64_t steps = regex_base_steps + regex_steps_per_byte * text_size;
    pcre2_set_match_limit(context_.get(),
                          static_cast<uint32_t>(std::min<uint64_t>(steps, UINT32_MAX)));
  }

  // `text` must be valid UTF-8.
  std::optional<Match> find(std::string_view text, size_t from) {
    int status = run(text, from);
    if (status == PCRE2_ERROR_JIT_STACKLIMIT && !stack_) {
      enlarge_stack();
      status = run(text, from);
    }
    if (status == PCRE2_ERROR_NOMATCH) return std::nullopt;
    if (status < 0) {
      fail("{} is too costly on this text ({}). Shorten the text or simplify the pattern.",
           regex_.name, pcre2_message(status));
    }
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data_.get());
    const size_t end = std::max(bounds[1], from);
    return Match{std::clamp(bounds[0], from, end), end};
  }

 private:
  int run(std::string_view text, size_t from) {
    return pcre2_match(regex_.code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                       from, PCRE2_NO_UTF_CHECK, data_.get(), context_.get());
  }

  // A repeated group takes stack for every turn. Only the pages that are touched cost memory.
  void enlarge_stack() {
    const uint64_t size =
        std::clamp(regex_stack_per_byte * text_size_, min_regex_stack.count, max_regex_stack.count);
    stack_.reset(pcre2_jit_stack_create(min_regex_stack.count, static_cast<size_t>(size), nullptr));
    pcre2_jit_stack_assign(context_.get(), nullptr, stack_.get());
  }

  const Compiled& regex_;
  size_t text_size_;
  Pcre2Owner<pcre2_match_data> data_{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  Pcre2Owner<pcre2_match_context> context_{pcre2_match_context_create(nullptr),
                                           pcre2_match_context_free};
  Pcre2Owner<pcre2_jit_stack> stack_{nullptr, pcre2_jit_stack_free};
};

Regex::Regex(std::string_view pattern, const std::string& source) {
  std::string name = fmt::format("{}: the pattern \"{}\"", source, printable(pattern));
  if (pattern.size() > max_regex_size.count) {
    fail("{} is over the limit of {}. Download the tokenizer again.", name,
         to_string(max_regex_size));
  }
  int error = 0;
  Pcre2Owner<pcre2_code> code =
      compile_pcre2(to_pcre2_dialect(pattern, name, &is_pcre2_pattern), error);
  if (!code) {
    fail("{} is not a regular expression ({}). Correct it or download the tokenizer again.", name,
         pcre2_message(error));
  }
  // Where the system forbids generated code this fails, and PCRE2 interprets the pattern.
  pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
  compiled_ = std::make_shared<const Compiled>(Compiled{std::move(code), std::move(name)});
}

Regex Regex::literal(std::string_view text, const std::string& source) {
  std::string pattern;
  for (const char byte : text) {
    if (std::string_view("\\^$.|?*+()[]{}").find(byte) != std::string_view::npos) pattern += '\\';
    pattern += byte;
  }
  return {pattern, source};
}

void Regex::for_each_match(std::string_view text,
                           FunctionRef<void(size_t begin, size_t end)> visit) const {
  Search search(*compiled_, text.size());
  for (size_t start = 0; start < text.size();) {
    const std::string_view valid = text.substr(start, valid_utf8_length(text.substr(start)));
    std::optional<size_t> previous_end;
    for (size_t from = 0; from <= valid.size() && !valid.empty();) {
      const std::optional<Search::Match> match = search.find(valid, from);
      if (!match) break;
      if (match->end != previous_end) visit(start + match->begin, start + match->end);
      previous_end = from = match->end;
      if (match->begin < match->end) continue;
      from += from < valid.size() ? first_character(valid.substr(from)).length : 1;
    }
    start += valid.size() + 1;
  }
}

}  // namespace caravan

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/json.h"

namespace caravan {

namespace grammar {
struct Network;
}

/// A set of texts that an answer must be one of. Immutable, cheap to copy and independent of any
/// vocabulary; any number of threads may use one. Whatever is malformed, too large, impossible to
/// enforce or matches no text at all fails when it is made, saying where and why.
class Grammar {
 public:
  static constexpr uint32_t unbounded = UINT32_MAX;

  /// llama.cpp's notation; the rule `root` is the answer.
  static Grammar gbnf(std::string_view text);
  /// JSON texts that are valid under the schema, with no white space before or after.
  static Grammar json_schema(const Json& schema);
  /// Any JSON object: "JSON mode".
  static Grammar json_object();
  /// The whole answer matches.
  static Grammar regex(std::string_view pattern);
  static Grammar choices(std::span<const std::string> texts);

  /// Exactly this text. Special tokens that are spelled within it, such as `<tool_call>`, may be
  /// used for it; the grammars above never let one through.
  static Grammar literal(std::string_view text);
  /// Any text, special tokens included, up to and including the first `closing`.
  static Grammar text_until(std::string_view closing);
  /// Any text, special tokens included, that does not hold `marker`. It may be empty.
  static Grammar text_without(std::string_view marker);
  /// From none to `most` spaces, tabs and line feeds.
  static Grammar white_space(uint32_t most = 4);
  static Grammar sequence(std::span<const Grammar> parts);
  static Grammar any_of(std::span<const Grammar> alternatives);
  static Grammar sequence(std::initializer_list<Grammar> parts) {
    return sequence(std::span(parts.begin(), parts.size()));
  }
  static Grammar any_of(std::initializer_list<Grammar> alternatives) {
    return any_of(std::span(alternatives.begin(), alternatives.size()));
  }
  Grammar repeated(uint32_t least, uint32_t most = unbounded) const;

  bool matches(std::string_view text) const;

  explicit Grammar(std::shared_ptr<const grammar::Network> network)
      : network_(std::move(network)) {}
  const grammar::Network& network() const { return *network_; }

 private:
  std::shared_ptr<const grammar::Network> network_;
};

}  // namespace caravan

#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace caravan::grammar {

/// A place in a Network, which stands for the texts that lead from there to `end`. Any place can be
/// called as a rule.
using Place = uint32_t;

/// A compiled grammar: automata over bytes that call each other. There is no left recursion, and
/// every node but those of kind `never` leads to `end`, so a text that has begun can be finished.
struct Network {
  static constexpr Place end = 0;
  static constexpr Place never = 1;

  struct Node {
    enum class Kind : uint8_t {
      end,
      never,
      byte,    ///< One from `low` to `high`, then `next`.
      marker,  ///< The same, but the byte may also be part of a special token.
      fork,    ///< `next` or `other`.
      call,    ///< The rule `other`, then `next`.
    };
    Kind kind;
    uint8_t low = 0;
    uint8_t high = 0;
    bool may_be_empty = false;
    Place next = never;
    Place other = never;
    uint32_t rank = 0;  ///< Of a rule: lower than those of the rules that it can start with.

    bool reads() const { return kind == Kind::byte || kind == Kind::marker; }
  };

  std::vector<Node> nodes;
  Place start = never;
  /// Bytes that no node tells apart share a class.
  std::array<uint8_t, 256> byte_class{};
};

}  // namespace caravan::grammar

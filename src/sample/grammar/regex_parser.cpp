#include "sample/grammar/regex_parser.h"

#include <algorithm>

#include "sample/grammar/scanner.h"

namespace caravan::grammar {
namespace {

std::optional<CharacterSet> named_class(char32_t letter) {
  switch (letter) {
    case 'd': return CharacterSet{{'0', '9'}};
    case 'w': return CharacterSet{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
    case 's':
      return CharacterSet{{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},     {0x1680, 0x1680},
                          {0x2000, 0x200A}, {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F},
                          {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
    default: return std::nullopt;
  }
}

class RegexParser {
 public:
  RegexParser(std::string_view pattern, std::string what, Effort& effort)
      : in_(pattern, std::move(what)), effort_(effort) {}

  RegexGraph parse(RegexScope scope) && {
    Piece whole = alternatives(0);
    if (!in_.at_end()) in_.refuse("this ) closes nothing");
    if (scope == RegexScope::anywhere) {
      whole = joined(any_text(), whole);
      whole = joined(whole, any_text());
    }
    graph_.start = whole.entry;
    graph_.goal = add({});
    graph_.nodes[whole.exit].next = graph_.goal;
    return std::move(graph_);
  }

 private:
  using Node = RegexGraph::Node;

  /// The `next` of its exit is still open.
  struct Piece {
    uint32_t entry;
    uint32_t exit;
  };

  uint32_t add(Node node) {
    effort_.spend(10);
    graph_.nodes.push_back(node);
    return graph_.nodes.size() - 1;
  }

  Piece single(Node node) {
    const uint32_t place = add(node);
    return {place, place};
  }

  Piece one_of(CharacterSet set) {
    effort_.spend(20);
    graph_.sets.push_back(std::move(set));
    return single({Node::Kind::character, static_cast<uint32_t>(graph_.sets.size() - 1)});
  }

  Piece any_text() {
    const uint32_t first = graph_.nodes.size();
    return repeated(one_of(CharacterSet::all()), first, {0, UINT32_MAX});
  }

  Piece joined(Piece a, Piece b) {
    graph_.nodes[a.exit].next = b.entry;
    return {a.entry, b.exit};
  }

  Piece alternatives(uint32_t depth) {
    in_.check_depth(depth);
    Piece any{RegexGraph::nowhere, add({})};
    do {
      Piece sequence = single({});
      while (!in_.at_end() && !in_.at_one_of("|)")) sequence = joined(sequence, term(depth));
      graph_.nodes[sequence.exit].next = any.exit;
      any.entry = add({.next = sequence.entry, .other = any.entry});
    } while (in_.take("|"));
    return any;
  }

  Piece term(uint32_t depth) {
    const uint32_t first = graph_.nodes.size();
    const Piece piece = atom(depth);
    const std::string_view before = in_.rest();
    const std::optional<Repetition> counts = in_.repetition();
    if (!counts) return piece;
    // Other readers take such braces for plain text.
    if (before.substr(0, before.size() - in_.rest().size()).find(' ') != std::string_view::npos) {
      in_.refuse("a count may hold no spaces; write it like {1,3}");
    }
    in_.take("?");  // Laziness changes which match is found, not whether there is one.
    return repeated(piece, first, *counts);
  }

  // The piece is all the nodes from `first` on.
  Piece repeated(Piece piece, uint32_t first, Repetition counts) {
    const std::vector<Node> original(graph_.nodes.begin() + first, graph_.nodes.end());
    graph_.nodes.resize(first);
    const auto copy = [&] {
      const uint32_t shift = graph_.nodes.size() - first;
      for (Node node : original) {
        if (node.next != RegexGraph::nowhere) node.next += shift;
        if (node.other != RegexGraph::nowhere) node.other += shift;
        add(node);
      }
      return Piece{piece.entry + shift, piece.exit + shift};
    };
    Piece all = single({});
    const Piece exit = single({});
    for (uint32_t i = 0; i < counts.least; ++i) all = joined(all, copy());
    if (counts.most == UINT32_MAX) {
      const Piece body = copy();
      const Piece loop = single({.other = body.entry});
      joined(body, loop);
      return joined(joined(all, loop), exit);
    }
    for (uint32_t i = counts.least; i < counts.most; ++i) {
      all = joined(all, single({.other = exit.entry}));
      all = joined(all, copy());
    }
    return joined(all, exit);
  }

  Piece atom(uint32_t depth) {
    if (in_.take("(")) return group(depth);
    if (in_.take("[")) return one_of(bracketed());
    if (in_.take("^") || in_.take("\\A")) return single({Node::Kind::text_start});
    if (in_.take("$") || in_.take("\\Z") || in_.take("\\z")) return single({Node::Kind::text_end});
    if (in_.take(".")) {
      return one_of(CharacterSet{{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}.complement());
    }
    if (in_.repetition()) in_.refuse("this repeats nothing; put \\ before a literal *, + or ?");
    return one_of(member());
  }

  Piece group(uint32_t depth) {
    for (const char* opening : {"?=", "?!", "?<=", "?<!"}) {
      if (in_.take(opening)) in_.refuse("lookahead and lookbehind cannot be enforced; remove it");
    }
    if (in_.take("?<") || in_.take("?P<")) {
      while (!in_.take(">")) in_.character();
    } else if (!in_.take("?:") && in_.at_one_of("?")) {
      in_.refuse("flags and special groups cannot be enforced; remove it");
    }
    const Piece inside = alternatives(depth + 1);
    in_.expect(")");
    return inside;
  }

  // To Python []a] is a set of two, but to ECMAScript [] is whole, and empty.
  bool at_leading_bracket() const {
    if (!in_.at_one_of("]")) return false;
    const std::string_view rest = in_.rest();
    const size_t next = rest.find_first_of("[]", 1);
    return next != std::string_view::npos && rest[next] == ']' && rest[next - 1] != '\\';
  }

  CharacterSet bracketed() {
    const bool negated = in_.take("^");
    const auto is_single = [](const CharacterSet& set) {
      return set.ranges().size() == 1 && set.ranges()[0].first == set.ranges()[0].last;
    };
    if (at_leading_bracket()) in_.refuse("a ] in a set needs a \\ before it");
    std::vector<CharacterRange> ranges;
    while (!in_.take("]")) {
      if (in_.rest().starts_with("[:"))
        in_.refuse("POSIX classes are not known; list the characters");
      const CharacterSet low = member();
      effort_.spend(4 * low.ranges().size());
      ranges.insert(ranges.end(), low.ranges().begin(), low.ranges().end());
      if (!is_single(low) || in_.rest().starts_with("-]") || !in_.take("-")) continue;
      const CharacterSet high = member();
      if (!is_single(high) || high.ranges()[0].last < ranges.back().first) {
        in_.refuse("a range must go from a lower character to a higher one");
      }
      ranges.back().last = high.ranges()[0].last;
    }
    const CharacterSet set(std::move(ranges));
    return negated ? set.complement() : set;
  }

  CharacterSet member() {
    const bool is_escape = in_.take("\\");
    char32_t code = in_.character();
    if (is_escape) {
      const bool is_capital = code >= 'A' && code <= 'Z';
      if (const auto set = named_class(is_capital ? code - 'A' + 'a' : code)) {
        return is_capital ? set->complement() : *set;
      }
      code = escaped(code);
    }
    return {{code, code}};
  }

  char32_t escaped(char32_t letter) {
    switch (letter) {
      case 'n': return '\n';
      case 'r': return '\r';
      case 't': return '\t';
      case 'f': return '\f';
      case 'v': return '\v';
      case '0':
        if (in_.at_one_of("0123456789")) in_.refuse("octal escapes are not known; use \\x");
        return 0;
      case 'x': return in_.hexadecimal(2);
      case 'u': return unicode_escape();
      case 'b':
      case 'B': in_.refuse("the word boundary \\b cannot be enforced; remove it");
      case 'p':
      case 'P': in_.refuse("Unicode properties (\\p) are not known; list the characters");
      default: break;
    }
    if (letter == 'k' || (letter >= '1' && letter <= '9')) {
      in_.refuse("a backreference cannot be enforced; remove it");
    }
    if (CharacterSet{{'A', 'Z'}, {'a', 'z'}}.contains(letter))
      in_.refuse("this escape is not known");
    return letter;
  }

  char32_t unicode_escape() {
    if (in_.take("{")) {
      const char32_t code = in_.hexadecimal(std::min<size_t>(in_.rest().find('}'), 8));
      in_.expect("}");
      return code;
    }
    const char32_t high = in_.hexadecimal(4);
    if (high < 0xD800 || high > 0xDBFF || !in_.take("\\u")) return high;
    const char32_t low = in_.hexadecimal(4);
    if (low < 0xDC00 || low > 0xDFFF) in_.refuse("expected the second half of a surrogate pair");
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
  }

  Scanner in_;
  Effort& effort_;
  RegexGraph graph_;
};

}  // namespace

RegexGraph parse_regex(std::string_view pattern, RegexScope scope, std::string what,
                       Effort& effort) {
  return RegexParser(pattern, std::move(what), effort).parse(scope);
}

}  // namespace caravan::grammar

#include "text/encoding/regex_dialect.h"

#include <optional>
#include <vector>

#include "base/error.h"

namespace caravan {
namespace {

constexpr int max_class_depth = 8;

// The members of the class that an escape stands for, where PCRE2 has another idea of it.
std::optional<std::string> shorthand_members(char letter) {
  switch (letter) {
    case 's':  // PCRE2 also counts U+180E.
    case 'S':
      return R"(\t-\r\x20\x85\xA0\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{202F}\x{205F}\x{3000})";
    case 'w':
    case 'W': return R"(\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc})";
    case 'h':
    case 'H': return "0-9A-Fa-f";
    default: return std::nullopt;
  }
}

// A set of characters. PCRE2's classes hold only single members, so the rest become alternatives.
struct CharacterSet {
  std::string members;                    // As between brackets.
  std::vector<std::string> alternatives;  // Patterns for one character each.

  void add(const CharacterSet& other) {
    members += other.members;
    alternatives.insert(alternatives.end(), other.alternatives.begin(), other.alternatives.end());
  }

  // A bare class where possible, which PCRE2 repeats without using its stack.
  std::string pattern() const {
    if (alternatives.empty()) return "[" + members + "]";
    if (members.empty() && alternatives.size() == 1) return alternatives[0];
    std::string group = members.empty() ? "(?:(?!)" : "(?:[" + members + "]";
    for (const std::string& alternative : alternatives) group.append("|").append(alternative);
    return group + ")";
  }

  CharacterSet complement() const {
    if (alternatives.empty()) return {"", {"[^" + members + "]"}};
    return {"", {fmt::format(R"((?:(?!{})\p{{Any}}))", pattern())}};
  }

  CharacterSet intersection(const CharacterSet& other) const {
    return {"", {fmt::format("(?:(?={}){})", pattern(), other.pattern())}};
  }
};

class DialectTranslator {
 public:
  DialectTranslator(std::string_view pattern, const std::string& name,
                    FunctionRef<bool(const std::string&)> compiles)
      : rest_(pattern), name_(name), compiles_(compiles) {}

  std::string translate() {
    std::string out;
    while (!rest_.empty()) {
      if (skip("[")) {
        out += read_class(1).pattern();
      } else if (const std::optional<CharacterSet> set = read_shorthand()) {
        out += set->pattern();
      } else {
        out += rest_[0] == '\\' ? read_escape() : take(1);
      }
    }
    return out;
  }

 private:
  std::string take(size_t count) {
    std::string taken(rest_.substr(0, count));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  std::optional<CharacterSet> read_shorthand() {
    if (rest_.size() < 2 || rest_[0] != '\\') return std::nullopt;
    const std::optional<std::string> members = shorthand_members(rest_[1]);
    if (!members) return std::nullopt;
    const bool capital = take(2)[1] < 'a';
    const CharacterSet set{*members, {}};
    return capital ? set.complement() : set;
  }

  std::string read_escape() {
    if (skip("\\u")) return "\\x{" + take(4) + "}";
    if (skip("\\v")) return "\\x0B";
    std::string escape = take(2);
    if ((escape != "\\p" && escape != "\\P") || !skip("{")) return escape;
    // Since version 10.40 a bare script name also takes in the punctuation that goes with it.
    const std::string property = take(rest_.find('}'));
    const bool script = compiles_("\\p{sc:" + property + "}");
    return escape + (script ? "{sc:" : "{") + property + take(1);
  }

  // Reads from after the opening bracket to after the closing one.
  CharacterSet read_class(int depth) {
    if (depth > max_class_depth) {
      fail("{} nests classes more than {} deep. Simplify it.", name_, max_class_depth);
    }
    const bool negated = skip("^");
    CharacterSet set = read_union(depth);
    while (skip("&&")) set = set.intersection(read_union(depth));
    if (!skip("]")) fail("{} lacks a \"]\". Correct it or download the tokenizer again.", name_);
    return negated ? set.complement() : set;
  }

  CharacterSet read_union(int depth) {
    CharacterSet set;
    if (skip("]")) set.members = "\\]";
    while (!rest_.empty() && !rest_.starts_with("]") && !rest_.starts_with("&&")) {
      if (rest_.starts_with("[:") && rest_.find(":]") != std::string_view::npos) {
        set.members += take(rest_.find(":]") + 2);
      } else if (skip("[")) {
        set.add(read_class(depth + 1));
      } else if (const std::optional<CharacterSet> shorthand = read_shorthand()) {
        set.add(*shorthand);
        if (skip("-")) set.members += "\\-";
      } else if (rest_[0] == '\\') {
        set.members += read_escape();
      } else {
        // These must stay literal when members are joined.
        const bool dash = rest_[0] == '-' && (set.members.empty() || rest_.starts_with("-]"));
        if (dash || rest_[0] == '^') set.members += '\\';
        set.members += take(1);
      }
    }
    return set;
  }

  std::string_view rest_;
  const std::string& name_;
  FunctionRef<bool(const std::string&)> compiles_;
};

}  // namespace

std::string to_pcre2_dialect(std::string_view pattern, const std::string& name,
                             FunctionRef<bool(const std::string&)> compiles) {
  return DialectTranslator(pattern, name, compiles).translate();
}

}  // namespace caravan

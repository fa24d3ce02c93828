#include <map>

#include "base/utf8.h"
#include "sample/grammar/network_builder.h"
#include "sample/grammar/scanner.h"

namespace caravan::grammar {
namespace {

constexpr std::string_view rule_name_bytes =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";

class GbnfParser {
 public:
  explicit GbnfParser(std::string_view text) : in_(text, "the grammar") {}

  Grammar parse() && {
    in_.take("\xEF\xBB\xBF");
    if (in_.rest().substr(0, 2).find('\0') != std::string_view::npos) {
      in_.refuse("this looks like UTF-16; save it as UTF-8");
    }
    for (skip_space(); !in_.at_end();) definition();
    const Place root = rule("root").place;
    for (const auto& [name, known] : rules_) {
      if (!known.defined)
        fail("the grammar lacks the rule \"{0}\". Add a line: {0} ::= ...", printable(name));
    }
    return std::move(out_).finish(
        root, "no text matches the grammar. Give each recursive rule an alternative that ends.");
  }

 private:
  struct Rule {
    Place place;
    bool defined = false;
  };

  Rule& rule(std::string_view name) {
    const auto [entry, is_new] = rules_.try_emplace(name);
    if (is_new) {
      entry->second.place = out_.later();
      out_.name(entry->second.place, std::string(name));
    }
    return entry->second;
  }

  void skip_space() {
    for (in_.take_while(" \t\r\n"); in_.take("#"); in_.take_while(" \t\r\n")) {
      in_.take(in_.rest().substr(0, in_.rest().find_first_of("\r\n")));
    }
  }

  // A rule runs on until the next one starts, so its lines may break anywhere.
  bool at_definition() const {
    const std::string_view rest = in_.rest();
    const size_t after = rest.find_first_not_of(" \t", rest.find_first_not_of(rule_name_bytes));
    return after != std::string_view::npos && rest.substr(after).starts_with("::=");
  }

  void definition() {
    const std::string_view name = in_.take_while(rule_name_bytes);
    if (name.empty()) in_.refuse("expected a rule, such as root ::= \"yes\" | \"no\"");
    skip_space();
    in_.expect("::=");
    Rule& defined = rule(name);
    // As in llama.cpp, the last definition of a name holds.
    defined.defined = true;
    out_.define(defined.place, alternatives(Network::end, 0));
  }

  Place alternatives(Place next, uint32_t depth) {
    in_.check_depth(depth);
    Place any = Network::never;
    do {
      Place open = out_.later();
      any = out_.either(any, open);
      for (skip_space(); !in_.at_end() && !in_.at_one_of("|)") && !at_definition();) {
        open = term(open, depth);
      }
      out_.define(open, next);
    } while (in_.take("|"));
    return any;
  }

  // Defines `open` as the next term, and returns the open place after it.
  Place term(Place open, uint32_t depth) {
    Place exit = out_.later();
    Place entry = atom(exit, depth);
    for (skip_space(); const std::optional<Repetition> counts = in_.repetition(); skip_space()) {
      if (counts->least == 0 && counts->most == 1) {
        entry = out_.either(entry, exit);
        continue;
      }
      out_.define(exit, Network::end);
      exit = out_.later();
      entry = out_.repeat(entry, counts->least, counts->most, exit);
    }
    out_.define(open, entry);
    return exit;
  }

  Place atom(Place next, uint32_t depth) {
    if (in_.take("\"")) return out_.text(quoted(), next);
    if (in_.take("[")) return out_.character(bracketed(), next);
    if (in_.take(".")) return out_.character(CharacterSet::all(), next);
    if (in_.take("(")) {
      const Place inside = alternatives(next, depth + 1);
      in_.expect(")");
      return inside;
    }
    if (in_.at_one_of("<!")) return special_token(next);
    const std::string_view name = in_.take_while(rule_name_bytes);
    if (name.empty()) in_.refuse("expected a \"text\", a [set], a (group) or a rule's name");
    return out_.call(rule(name).place, next);
  }

  Place special_token(Place next) {
    if (in_.at_one_of("!") || in_.rest().starts_with("<[")) {
      in_.refuse("tokens by id (<[1]>) and negated tokens (!<x>) are not known; spell it as <x>");
    }
    std::string spelling;
    while (!spelling.ends_with('>')) {
      if (in_.at_one_of("\r\n")) in_.refuse("a token's < lacks its >; a plain one needs quotes");
      append_utf8(spelling, in_.character());
    }
    return out_.text(spelling, next, NetworkBuilder::Kind::marker);
  }

  std::string quoted() {
    std::string text;
    while (!in_.take("\"")) {
      const char32_t code = character();
      if (code >= surrogates.first && code <= surrogates.last) {
        in_.refuse("half a surrogate pair is no character; write the whole one, as in \\U0001F600");
      }
      append_utf8(text, code);
    }
    return text;
  }

  CharacterSet bracketed() {
    const bool negated = in_.take("^");
    std::vector<CharacterRange> ranges;
    while (!in_.take("]")) {
      const char32_t first = character();
      const char32_t last = !in_.rest().starts_with("-]") && in_.take("-") ? character() : first;
      if (last < first) in_.refuse("a range must go from a lower character to a higher one");
      ranges.push_back({first, last});
    }
    const CharacterSet set(std::move(ranges));
    return negated ? set.complement() : set;
  }

  char32_t character() {
    if (!in_.take("\\")) return in_.character();
    if (in_.take("n")) return '\n';
    if (in_.take("r")) return '\r';
    if (in_.take("t")) return '\t';
    if (in_.take("x")) return in_.hexadecimal(2);
    if (in_.take("u")) return in_.hexadecimal(4);
    if (in_.take("U")) return in_.hexadecimal(8);
    if (!in_.at_one_of("\\\"[]-^/'")) in_.refuse("this escape is not known");
    return in_.character();
  }

  Scanner in_;
  NetworkBuilder out_;
  std::map<std::string_view, Rule> rules_;
};

}  // namespace
}  // namespace caravan::grammar

namespace caravan {

Grammar Grammar::gbnf(std::string_view text) { return grammar::GbnfParser(text).parse(); }

}  // namespace caravan

#include <gtest/gtest.h>

#include <random>

#include "text/jinja/rendering.h"

namespace caravan::jinja {
namespace {

MarkedText render_with_request(const std::string& source, std::string_view typed) {
  Dict variables;
  variables.set("u", Text(typed, Author::the_request));
  return render_for_test(source, variables);
}

TEST(JinjaAuthorship, FollowsEachByteThroughTheLanguage) {
  const std::pair<std::string, std::string> examples[] = {
      {"{{ '<' + u + '>' ~ u }}", "<«é b»>«é b»"},
      {"{{ ('<' + u)[:2] }}-{{ ('<' + u)[::-1] }}", "<«é»-«b é»<"},
      {"{{ ('< ' + u).split()|join('-') }}", "<-«é»-«b»"},
      {"{{ (' <' + u + ' ')|trim|upper }}", "<«É B»"},
      {"{{ u|replace(' ', '<s>') }}{{ '(x)'.replace('x', u) }}", "«é»<s>«b»(«é b»)"},
      {"{{ ('<' + u + '>').partition(' ')|join }}", "<«é b»>"},
      {"{{ {u: ['<s>', u]}|tojson(true) }}", R"({"«\u00e9 b»": ["<s>", "«\u00e9 b»"]})"},
      {"{{ [u, 'a'] }}", "['«é b»', 'a']"},
      {"{{ '<%4s>' % u }}{{ '<{:.1}>'.format(u) }}-{{ u.format() }}", "< «é b»><«é»>-«é b»"},
      {"{{ ('a\n' + u)|indent(1) }}{{ ('<' + u)|e }}", "a\n «é b»&lt;«é b»"},
      {"{% for c in u %}{{ c }}.{% endfor %}", "«é».« ».«b»."},
      {"{% macro m(a) %}<{{ a }}>{% endmacro %}{% set s %}{{ m(u) }}{% endset %}{{ s * 2 }}",
       "<«é b»><«é b»>"},
      {"{% macro m() %}{{ kwargs|first }}{% endmacro %}{{ m(**{u: 1}) }}", "«é b»"},
  };
  for (const auto& [source, expected] : examples) {
    EXPECT_EQ(with_marks_shown(render_with_request(source, "é b")), expected) << source;
  }
}

TEST(JinjaAuthorship, SurvivesAnyChainOfOperations) {
  // The request types only $ and the template only @, so each of those bytes shows its author.
  const char* const steps[] = {"s + '@'",
                               "'@' ~ s ~ u",
                               "s[1:]",
                               "s[:-2]",
                               "s[::-2]",
                               "s * 2",
                               "s|trim",
                               "s|title",
                               "s.strip('@')",
                               "s.split()|join('@')",
                               "s.rsplit('@', 2)|join(u)",
                               "s|replace('@', u)",
                               "s|replace(' ', '@ @')",
                               "s|tojson",
                               "[s, '@']|string",
                               "'@%9s' % s",
                               "'{:@^30}'.format(s)",
                               "s|indent('@', true)",
                               "s|wordwrap(4)",
                               "s|list|sort|join",
                               "s|e|string ~ ''",
                               "s|truncate(9, end='@')",
                               "s.center(40, '@')"};
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string source = "{% set s = u + '@' %}";
    for (int i = 0; i < 5; ++i)
      source += std::string("{% set s = ") + steps[random() % std::size(steps)] + " %}";
    const MarkedText marked = render_with_request(source + "{{ s }}", " $é\n$$ '$");
    std::vector<bool> literal(marked.text.size());
    uint32_t previous_end = 0;
    for (const Range range : marked.literal) {
      ASSERT_TRUE(previous_end <= range.begin && !range.empty() && range.end <= literal.size());
      std::fill(literal.begin() + range.begin, literal.begin() + range.end, true);
      previous_end = range.end;
    }
    for (size_t i = 0; i < literal.size(); ++i) {
      ASSERT_NE(marked.text[i], literal[i] ? '@' : '$') << source;
    }
  }
}

}  // namespace
}  // namespace caravan::jinja

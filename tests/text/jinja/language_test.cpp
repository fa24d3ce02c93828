#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include <random>

#include "base/utf8.h"
#include "os/files.h"
#include "support/expect_error.h"
#include "text/jinja/json.h"
#include "text/jinja/rendering.h"

namespace caravan::jinja {
namespace {

class JinjaLanguage : public testing::Test {
 protected:
  /// The output, or null for a failure, as in the expected values.
  Json outcome_of(const std::string& source) const {
    try {
      return render_for_test(source, variables.dict()).text;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::bad_input) << source;
      return nullptr;
    }
  }

  const Json expected = read_json(*open_file("tests/expected/jinja_cases.json"), mebibytes(1));
  const Value variables = from_json(expected["variables"], Author::the_request);
};

TEST_F(JinjaLanguage, RendersAndFailsAsJinjaDoes) {
  ASSERT_GT(expected["cases"].size(), 100);
  for (const Json& example : expected["cases"]) {
    EXPECT_EQ(outcome_of(example[0]).dump(), example[1].dump()) << example[0];
  }
}

TEST_F(JinjaLanguage, DamagedTemplatesGiveAnErrorOrValidText) {
  std::mt19937 random(1);
  const auto some_template = [&] {
    return expected["cases"][random() % expected["cases"].size()][0].get<std::string>();
  };
  int rendered = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string source = some_template();
    const std::string donor = some_template();
    const std::string graft = donor.substr(random() % donor.size(), 3);
    source.replace(random() % source.size(), round % 4, graft);
    const Json outcome = outcome_of(source);
    if (outcome.is_null()) continue;
    ++rendered;
    EXPECT_EQ(outcome.get<std::string>(), repair_utf8(outcome.get<std::string>())) << source;
  }
  EXPECT_GT(rendered, 100);
}

testing::AssertionResult is_refused(const std::string& source,
                                    std::initializer_list<std::string_view> phrases) {
  return fails_with([&] { render_for_test(source); }, phrases);
}

TEST(JinjaErrors, GiveTheFileAndTheLine) {
  EXPECT_TRUE(is_refused("a\r\n{# \n #}\n{{ 1 + }}", {"test.jinja, line 4", "an expression"}));
  EXPECT_TRUE(is_refused("{% if 1 %}\n{% endfor %}", {"line 2", "'endfor'", "'endif'"}));
  EXPECT_TRUE(is_refused("{% for a in b %}\n\nc", {"line 3", "ends where 'endfor'"}));
  EXPECT_TRUE(is_refused("\n{{ a\n\n", {"line 2", "never closed"}));
  EXPECT_TRUE(is_refused("\n\n{{ 1|shout }}\n\n{{ 2 }}", {"line 3", "'shout'"}));
  EXPECT_TRUE(is_refused("{{ 1 }}\n{{ {}.a.b }}", {"line 2", "no attribute 'a'"}));
  EXPECT_TRUE(is_refused("{{ 'a' + 1 }}", {"'str' and 'int'", "--chat-template"}));
  EXPECT_TRUE(is_refused("{{ [].append(1) }}", {"may not change a list"}));
}

TEST(JinjaErrors, NameAnotherEncoding) {
  EXPECT_TRUE(is_refused("a\r\nCaf\xE9 {{ 1 }}", {"line 2", "UTF-8"}));
  EXPECT_TRUE(is_refused(std::string({'{', 0, '{', 0, '1', 0, '}', 0, '}', 0}), {"UTF-8"}));
}

TEST(JinjaErrors, CarryTheTemplatesOwnMessage) {
  EXPECT_TRUE(is_refused("{{ raise_exception('Only ' ~ 2 ~ ' roles') }}",
                         {"test.jinja refuses this conversation: Only 2 roles"}));
}

std::string repeated_source(const std::string& piece, int times) {
  std::string source;
  for (int i = 0; i < times; ++i) source += piece;
  return source;
}

/// Replaces `ns.x` with `expression` many times over, then prints `result`.
std::string iterated(const std::string& start, const std::string& expression, int times,
                     const std::string& result = "''") {
  return "{% set ns = namespace(x=" + start + ") %}{% for i in range(" + std::to_string(times) +
         ") %}{% set ns.x = " + expression + " %}{% endfor %}{{ " + result + " }}";
}

TEST(JinjaLimits, BoundTheSource) {
  EXPECT_TRUE(is_refused(std::string(max_source_size.count + 1, 'a'), {"the limit is 1"}));
  const std::pair<std::string, std::string> layers[] = {
      {"(", ")"},   {"[", "]"},           {"a(", ")"},  {"a[", "]"}, {"-", ""},
      {"not ", ""}, {"1 if 1 else ", ""}, {"", " + 1"}, {"", ".a"},  {"", "|e"}};
  for (const auto& [before, after] : layers) {
    const std::string nested = repeated_source(before, 5000) + "a" + repeated_source(after, 5000);
    EXPECT_TRUE(is_refused("{{ " + nested + " }}", {"nests deeper"})) << before << after;
  }
  EXPECT_TRUE(is_refused(repeated_source("{% if 1 %}", 5000), {"nests deeper"}));
}

TEST(JinjaLimits, BoundNumbers) {
  EXPECT_TRUE(is_refused("{{ range(100001) }}", {"range", "100000"}));
  EXPECT_TRUE(is_refused("{{ 9 ** 99 }}", {"64 bits"}));
}

TEST(JinjaLimits, CountLoopsCopiesAndComparisonsAsWork) {
  for (const std::string& source : {
           std::string("{% for i in 'a' * 999 %}{% for j in 'a' * 999 %}{% endfor %}{% endfor %}"),
           iterated("'a' * 9999", "ns.x + ns.x[:1]", 2000),
           iterated("[[], []]", "[[ns.x[0]] * 2, [ns.x[1]] * 2]", 60, "ns.x[0] == ns.x[1]"),
       }) {
    const StepBudget nearly_spent;
    spend(max_steps - 100'000);
    EXPECT_TRUE(is_refused(source, {"steps"})) << source;
  }
  EXPECT_EQ(render_for_test("{{ 'a new budget' }}").text, "a new budget");
}

TEST(JinjaLimits, BoundRecursion) {
  EXPECT_TRUE(is_refused("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", {"recursion"}));
  EXPECT_TRUE(is_refused("{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}", {"recursion"}));
  EXPECT_TRUE(is_refused(iterated("0", "ns", 1, "ns"), {"recursion"}));
  EXPECT_TRUE(
      is_refused(iterated("0", "([ns] * 9999)|map(attribute='x')|map('list')", 1, "ns.x|list"),
                 {"recursion"}));
  for (const char* wrapped :
       {"[ns.x]", "{1: ns.x}", "ns.x|select", "cycler(ns.x)", "joiner(ns.x)"}) {
    EXPECT_TRUE(is_refused(iterated("[]", wrapped, 9999), {"nests deeper"})) << wrapped;
  }
}

TEST(JinjaLimits, BoundMemory) {
  for (const char* huge : {"'a' * 2 ** 60", "'a'.center(2 ** 60)", "'%*d' % (2 ** 60, 1)",
                           "[1]|tojson(indent=2 ** 60)"}) {
    EXPECT_TRUE(is_refused(std::string("{{ ") + huge + " }}", {"string or the output"})) << huge;
  }
  EXPECT_TRUE(is_refused(iterated("'a'", "ns.x + ns.x", 60), {"string or the output"}));
  EXPECT_TRUE(is_refused("{% set s = 'a' * 99999 %}{% for i in s %}{{ s }}{% endfor %}",
                         {"string or the output"}));
  EXPECT_TRUE(is_refused(iterated("['a' * 1000000]", "ns.x + [ns.x[0] + 'b']", 999), {"memory"}));
}

TEST(JinjaLimits, FreeWhatRefersToItself) {
  // Each cycle holds the same 8 MiB. If any of them leaked, memory would soon run out.
  const std::string source =
      "{% set big = 'a' * 1024 * 1024 * 8 %}{% set ns = namespace(big=big) %}{% set ns.me = ns %}"
      "{% macro f() %}{{ f }}{% endmacro %}{% set ns.f = f %}"
      "{% for x in [big] if x %}{{ loop.changed(loop) }}{% set ns.loop = loop %}{% endfor %}"
      "{% set kept = ns.loop %}";
  for (int round = 0; round < 10; ++round) EXPECT_EQ(render_for_test(source).text, "True");
}

}  // namespace
}  // namespace caravan::jinja

// Seeded command lines, made from the engines' own tables.

#include <gmock/gmock.h>

#include <random>

#include "base/error.h"
#include "compat/dialect.h"
#include "compat/fake_surroundings.h"

namespace caravan::compat {
namespace {

const Words awkward_values = {"",     "0",   "1",    "-1",   "2",     "4K",   "1e99",     "nan",
                              "auto", "on",  "q80",  "q8_0", "3,1",   "a/b",  "a=1;b",    "llama3",
                              "cpu",  "row", "half", "--",   "--rpc", "x\ny", "\xff\\x4", "cuda:0"};

class LineMaker {
 public:
  explicit LineMaker(uint32_t seed) : random_(seed) {}

  template <class Items>
  auto pick(const Items& items) {
    return *std::next(std::begin(items), random_() % std::size(items));
  }
  bool one_in(uint32_t count) { return random_() % count == 0; }

  void add_own_flag(const std::vector<OwnFlag>& flags, Words& words) {
    const OwnFlag flag = pick(flags);
    if (flag.names == "-h,--help") return;
    words.push_back(pick(split(flag.names, ",")));
    if (flag.takes_value) words.push_back(pick(awkward_values));
  }

  void add_foreign_flag(const Dialect& dialect, Words& words) {
    const Rule rule = pick(dialect.rules);
    words.push_back(pick(split(rule.names, ",")));
    if (rule.takes == Takes::value) words.push_back(pick(awkward_values));
    if (rule.takes == Takes::words) words.emplace_back("word");
  }

  const Dialect& dialect() { return *pick(dialects); }

 private:
  std::mt19937 random_;
};

Words opening_of(const Mode& mode) { return split(mode.word, " "); }

testing::AssertionResult has_only_own_flags(const Words& words, const Surroundings& around) {
  for (size_t i = 1; i < words.size(); ++i) {
    const OwnFlag* flag = around.find(words[0], words[i]);
    if (flag == nullptr || (flag->takes_value && ++i == words.size())) {
      return testing::AssertionFailure() << testing::PrintToString(words) << " at " << i;
    }
  }
  return testing::AssertionSuccess();
}

TEST(Property, AnEnginesLineIsRefusedOrBecomesCaravans) {
  const Surroundings around = fake_surroundings();
  int accepted = 0;
  for (uint32_t seed = 0; seed < 1500; ++seed) {
    LineMaker maker(seed);
    const Dialect& dialect = maker.dialect();
    const Mode mode = maker.pick(dialect.modes);
    Words words = opening_of(mode);
    do {
      maker.add_foreign_flag(dialect, words);
    } while (!maker.one_in(3));
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, testing::PrintToString(words)));
    try {
      const Translation result = translate(split(mode.programs, ",")[0], words, around);
      ++accepted;
      ASSERT_TRUE(has_only_own_flags(result.arguments, around));
      for (const std::string& note : result.notes) ASSERT_EQ(note.find('\n'), std::string::npos);
    } catch (const Error& error) {
      ASSERT_NE(error.kind(), ErrorKind::internal);
      ASSERT_EQ(std::string_view(error.what()).find('\n'), std::string::npos);
    }
  }
  EXPECT_GT(accepted, 500);
}

TEST(Property, CaravansOwnLineIsUntouched) {
  const Surroundings around = fake_surroundings();
  for (uint32_t seed = 0; seed < 300; ++seed) {
    LineMaker maker(seed);
    const auto command = maker.pick(around.commands);
    Words words{command.first};
    while (!maker.one_in(5)) maker.add_own_flag(command.second, words);
    // Caravan refuses what others give these flags, so such a line is not its own.
    if (std::ranges::any_of(words, [](const std::string& word) {
          return is_among(word, "--device,--kv-cache-dtype,--chat-template");
        })) {
      continue;
    }
    const Translation result = translate("caravan", words, around);
    ASSERT_EQ(result.arguments, words) << "seed " << seed;
    ASSERT_THAT(result.notes, testing::IsEmpty()) << "seed " << seed;
  }
}

TEST(Property, AFlagWithoutEffectAddsOneNoteAndNothingElse) {
  const Surroundings around = fake_surroundings();
  for (const Dialect* dialect : {&llama_cpp_dialect, &dllama_dialect, &aphrodite_dialect}) {
    const Mode& mode = dialect->modes[0];
    const std::string program = split(mode.programs, ",")[0];
    Words plain = opening_of(mode);
    plain.insert(plain.end(), {"--model", "M"});
    for (const Rule& rule : dialect->rules) {
      if (rule.effect.kind != Effect::Kind::noted) continue;
      for (const std::string& name : split(rule.names, ",")) {
        Words words = plain;
        words.push_back(name);
        if (rule.takes == Takes::value) words.emplace_back("-1");
        const Translation result = translate(program, words, around);
        EXPECT_EQ(result.arguments, translate(program, plain, around).arguments) << name;
        EXPECT_THAT(result.notes, testing::ElementsAre(testing::StartsWith(name + " has no ")));
      }
    }
  }
}

TEST(Property, AnyWordsGiveALineOrAnError) {
  const Surroundings around = fake_surroundings();
  for (uint32_t seed = 0; seed < 300; ++seed) {
    LineMaker maker(seed);
    const Mode mode = maker.pick(maker.dialect().modes);
    Words words = opening_of(mode);
    while (!maker.one_in(5)) maker.add_foreign_flag(maker.dialect(), words);
    while (!words.empty() && maker.one_in(2)) words.pop_back();
    if (maker.one_in(4)) words.insert(words.begin(), maker.pick(awkward_values));
    try {
      translate(maker.one_in(2) ? "caravan" : split(mode.programs, ",")[0], words, around);
    } catch (const Error& error) {
      ASSERT_NE(error.kind(), ErrorKind::internal) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace caravan::compat

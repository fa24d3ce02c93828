#include "program/validate.h"

#include <gtest/gtest.h>

#include <random>

#include "base/wire.h"
#include "support/small_job.h"

namespace caravan {
namespace {

// Changes one number or list, anywhere in a value.
class Mutator {
 public:
  explicit Mutator(uint32_t seed) : random_(seed) {}

  template <class Value>
  void mutate(Value& value) {
    places_ = 0;
    chosen_ = SIZE_MAX;
    visit(value);
    chosen_ = random_() % std::exchange(places_, 0);
    visit(value);
  }

 private:
  uint32_t near(uint32_t number) {
    const auto small = static_cast<uint32_t>(random_() % 40);
    const std::array choices{0U, 1U, number - 1, number + 1, number * 2, small, 1U << 31, ~0U};
    return choices[random_() % choices.size()];
  }

  template <class T>
  void visit(T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
    } else if constexpr (std::is_same_v<T, Range>) {
      visit(value.begin);
      visit(value.end);
    } else if constexpr (WireStruct<T>) {
      std::apply([this](auto&... members) { (this->visit(members), ...); }, value.fields());
    } else if constexpr (std::is_same_v<T, Operation>) {
      std::visit([this](auto& kind) { this->visit(kind); }, value);
    } else if constexpr (WireList<T>) {
      for (auto& element : value) visit(element);
      if (places_++ != chosen_ || value.empty()) return;
      const auto place = value.begin() + random_() % value.size();
      if (random_() % 2 == 0) {
        value.erase(place);
      } else {
        std::iter_swap(place, value.begin() + random_() % value.size());
      }
    } else if constexpr (requires { value.reset(); }) {
      if (value) visit(*value);
      if (places_++ == chosen_) value = value ? T() : T(std::in_place);
    } else if (places_++ == chosen_) {
      value = static_cast<T>(near(std::is_floating_point_v<T> ? 0 : static_cast<uint32_t>(value)));
    }
  }

  std::mt19937 random_;
  size_t places_ = 0;
  size_t chosen_ = 0;
};

bool is_valid(const Assignment& assignment, const Step& step) {
  try {
    validate_assignment(assignment, rank_at(1), 3);
    validate_step(step, assignment);
    return true;
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::bad_input);
    return false;
  }
}

TEST(Validate, WhateverPassesRunsSafely) {
  std::vector<Assignment> honest;
  for (uint32_t variant = 0; variant < honest_variants; ++variant) {
    honest.push_back(honest_assignment(variant));
    ASSERT_TRUE(is_valid(honest.back(), honest_step()));
  }
  ASSERT_GT(lay_out(honest.back(), {1}).streamed_bytes, Bytes{});

  constexpr uint32_t seeds = 4000;
  uint32_t passed = 0;
  for (uint32_t seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE(seed);
    Assignment assignment = honest[seed % honest.size()];
    Program program = *assignment.program;
    Step step = honest_step();
    Mutator mutator(seed);
    switch (seed % 7) {
      case 0: mutator.mutate(assignment.capacity); break;
      case 1: mutator.mutate(assignment.cut); break;
      case 2: mutator.mutate(step); break;
      case 3: mutator.mutate(program.axes); [[fallthrough]];
      default: mutator.mutate(program);
    }
    assignment.program = std::make_shared<const Program>(std::move(program));
    if (!is_valid(assignment, step)) continue;
    ++passed;
    load_noise_and_run(assignment, step);
  }
  EXPECT_GT(passed, seeds / 10);
  EXPECT_LT(passed, seeds / 2);
}

TEST(Validate, AStepStaysWithinItsPagesAndItsCapacity) {
  const Assignment assignment = honest_assignment(0);
  const auto refuses = [&](const auto& change) {
    Step step = honest_step();
    change(step);
    return !is_valid(assignment, step);
  };
  EXPECT_TRUE(refuses([](Step& step) { step.page_tables[9] = 8; }));
  EXPECT_TRUE(refuses([](Step& step) { step.page_tables[1] = ~0U; }));
  EXPECT_TRUE(refuses([](Step& step) { step.runs[1].first_position = ~0U; }));
  EXPECT_TRUE(refuses([](Step& step) { step.runs[1].first_table = ~0U; }));
  EXPECT_TRUE(refuses([](Step& step) { step.outputs = {3, 3}; }));
  EXPECT_TRUE(refuses([](Step& step) { step.wishes[0].count = max_candidates + 1; }));
  EXPECT_TRUE(refuses([](Step& step) { step.moves[0].kind = PageMove::Kind::store; }));
}

TEST(Validate, AShortMessageCannotAskForALargeList) {
  std::vector<std::byte> message;
  WireWriter(message).put(std::string(100'000, '\0'));
  std::vector<Operation> operations;
  EXPECT_THROW(WireReader(message).get(operations), Error);
  EXPECT_EQ(operations.capacity(), 0);
}

}  // namespace
}  // namespace caravan

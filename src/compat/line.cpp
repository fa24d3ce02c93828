#include "compat/line.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/ascii.h"
#include "base/error.h"
#include "base/utf8.h"
#include "compat/words.h"

namespace caravan::compat {

void Given::reject(std::string_view expected) const {
  fail_as(ErrorKind::usage, "{} got \"{}\", but takes {}.", flag, printable(value), expected);
}

void Given::refuse(std::string_view advice) const {
  fail_as(ErrorKind::usage, "{}{}{} is not supported. {}", flag, value.empty() ? "" : " ",
          printable(value), advice);
}

int Given::whole_number(int least, int most) const {
  const std::optional<double> number = number_in(value);
  if (!number || *number < least || *number > most || *number != std::floor(*number)) {
    reject(fmt::format("a whole number from {} to {}", least, most));
  }
  return static_cast<int>(*number);
}

std::string Given::choice(std::string_view lowercase_choices) const {
  std::string chosen = ascii_lower(value);
  if (!is_among(chosen, lowercase_choices)) {
    reject(fmt::format("one of: {}", fmt::join(split(lowercase_choices, ","), ", ")));
  }
  return chosen;
}

void Line::Option::append_to(std::vector<std::string>& words) const {
  words.push_back(flag);
  if (value) words.push_back(*value);
}

void Line::pass(std::string flag, std::optional<std::string> value) {
  options_.push_back({Origin::passed, std::move(flag), std::move(value), {}});
}

void Line::add(const Given& source, std::string flag, std::optional<std::string> value) {
  options_.push_back({Origin::added, std::move(flag), std::move(value), source});
}

void Line::assume(std::string flag, std::optional<std::string> value) {
  std::erase_if(options_, [&](const Option& option) {
    return option.origin == Origin::assumed && option.flag == flag;
  });
  options_.push_back({Origin::assumed, std::move(flag), std::move(value), {}});
}

bool Line::is_flag(const Option& option, std::string_view flag) const {
  const OwnFlag* own = surroundings.find(command, flag);
  return own != nullptr ? is_among(option.flag, own->names) : option.flag == flag;
}

std::optional<std::string> Line::value(std::string_view flag) const {
  const auto last = std::find_if(options_.rbegin(), options_.rend(), [&](const Option& option) {
    return option.origin != Origin::assumed && is_flag(option, flag);
  });
  if (last == options_.rend()) return std::nullopt;
  return last->value.value_or("");
}

void Line::remove(std::string_view flag) {
  std::erase_if(options_, [&](const Option& option) { return is_flag(option, flag); });
}

void Line::keep(std::string name, const Given& given) {
  kept_.emplace_back(std::move(name), given);
}

const Given* Line::kept(std::string_view name) const {
  const auto last = std::find_if(kept_.rbegin(), kept_.rend(),
                                 [&](const auto& entry) { return entry.first == name; });
  return last == kept_.rend() ? nullptr : &last->second;
}

std::vector<Given> Line::all_kept(std::string_view name) const {
  std::vector<Given> all;
  for (const auto& entry : kept_) {
    if (entry.first == name) all.push_back(entry.second);
  }
  return all;
}

void Line::note(const std::string& text) {
  if (std::ranges::count(notes_, text) == 0) notes_.push_back(text);
}

void Line::note_no_effect(const Given& given, std::string_view reason) {
  note(fmt::format("{} has no effect: {}.", given.flag, reason));
}

std::vector<std::string> Line::assumed_words() const {
  std::vector<std::string> words;
  for (const Option& option : options_) {
    if (option.origin == Origin::assumed && surroundings.find(command, option.flag) != nullptr &&
        !has(option.flag)) {
      option.append_to(words);
    }
  }
  return words;
}

Translation Line::finish() {
  // Defaults go first, so that a flag's opposite overrides them too.
  std::vector<std::string> words = assumed_words();
  words.insert(words.begin(), command);
  for (const Option& option : options_) {
    if (option.origin == Origin::added && surroundings.find(command, option.flag) == nullptr) {
      note_no_effect(option.source, fmt::format("`caravan {}` has no use for it", command));
    } else if (option.origin != Origin::assumed) {
      option.append_to(words);
    }
  }
  return {words, notes_};
}

}  // namespace caravan::compat

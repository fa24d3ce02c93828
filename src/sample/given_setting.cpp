#include "sample/given_setting.h"

#include <nlohmann/json.hpp>

#include <charconv>

#include "base/error.h"
#include "base/split.h"
#include "base/utf8.h"

namespace caravan {
namespace {

std::string as_if_typed(const Json& value) {
  return value.is_string() ? value.get<std::string>() : to_json_text(value);
}

}  // namespace

const std::string& GivenSetting::text() const {
  if (!value.is_string()) refuse("text");
  return value.get_ref<const std::string&>();
}

template <class Number>
Number GivenSetting::number(Number least, Number most) const {
  std::string digits = as_if_typed(value);
  if (value.is_number_float() && digits.ends_with(".0")) digits.resize(digits.size() - 2);
  digits.erase(0, digits.find_first_not_of(" +"));
  digits.erase(digits.find_last_not_of(' ') + 1);
  Number result{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), result);
  if (error != std::errc() || end != digits.data() + digits.size() ||
      !(result >= least && result <= most)) {
    refuse(fmt::format("a {}number from {} to {}", std::is_integral_v<Number> ? "whole " : "",
                       least, most));
  }
  return result;
}

template float GivenSetting::number(float, float) const;
template int32_t GivenSetting::number(int32_t, int32_t) const;
template uint32_t GivenSetting::number(uint32_t, uint32_t) const;
template uint64_t GivenSetting::number(uint64_t, uint64_t) const;

bool GivenSetting::truth() const {
  const std::string word = as_if_typed(value);
  if (word == "true" || word == "on" || word == "1") return true;
  if (word == "false" || word == "off" || word == "0") return false;
  refuse("true or false");
}

std::vector<Json> GivenSetting::items(std::string_view separators) const {
  if (value.is_array()) return {value.begin(), value.end()};
  if (!value.is_string()) refuse("a list");
  const std::vector<std::string> parts = split(text(), separators);
  return {parts.begin(), parts.end()};
}

void GivenSetting::refuse(std::string_view expected) const {
  fail_as(ErrorKind::usage, "{} got \"{}\", but takes {}.", name, printable(as_if_typed(value)),
          expected);
}

}  // namespace caravan

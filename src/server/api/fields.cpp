#include "server/api/fields.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/utf8.h"
#include "server/http/message.h"

namespace caravan {
namespace {

constexpr size_t max_request_fields = 256;
constexpr size_t max_array_elements = 16384;

}  // namespace

Field::operator bool() const { return !value_->is_null(); }

Field Field::operator[](std::string_view key) const {
  static const Json missing;
  if (*this && !value_->is_object()) expected("an object");
  const auto found = value_->find(std::string(key));
  return {found == value_->end() ? missing : *found,
          path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key)};
}

std::vector<Field> Field::elements() const {
  if (*this && !value_->is_array()) expected("an array");
  limit_size(max_array_elements);
  std::vector<Field> elements;
  for (const Json& element : *value_) {
    elements.emplace_back(element, fmt::format("{}[{}]", path_, elements.size()));
  }
  return elements;
}

void Field::limit_size(size_t most) const {
  if (value_->size() > most)
    refuse(fmt::format("has {} entries, but may have {}.", value_->size(), most));
}

const std::string& Field::text() const {
  if (!value_->is_string()) expected("a string");
  return value_->get_ref<const std::string&>();
}

bool Field::flag(bool otherwise) const {
  if (*this && !value_->is_boolean()) expected("true or false");
  return *this ? value_->get<bool>() : otherwise;
}

std::optional<int64_t> Field::integer(int64_t least, int64_t most) const {
  if (!*this) return std::nullopt;
  // Some clients hold every number as a float.
  const double number = value_->is_number() ? value_->get<double>() : 0.5;
  if (number < static_cast<double>(least) || number > static_cast<double>(most) ||
      number != static_cast<double>(static_cast<int64_t>(number))) {
    expected(fmt::format("a whole number from {} to {}", least, most));
  }
  return static_cast<int64_t>(number);
}

size_t Field::choice(std::initializer_list<std::string_view> choices) const {
  if (!*this) return 0;
  const auto* found = value_->is_string() ? std::ranges::find(choices, text()) : choices.end();
  if (found == choices.end()) expected(fmt::format("\"{}\"", fmt::join(choices, "\" or \"")));
  return found - choices.begin();
}

std::vector<TokenId> Field::tokens(uint32_t vocabulary_size) const {
  if (*this && !value_->is_array()) expected("an array of token ids");
  std::vector<TokenId> tokens;
  for (const Json& id : *value_) {
    if (!id.is_number_unsigned() || id.get<uint64_t>() >= vocabulary_size) {
      Field(id, fmt::format("{}[{}]", path_, tokens.size()))
          .expected(fmt::format("a token id from 0 to {}", vocabulary_size - 1));
    }
    tokens.push_back(id.get<TokenId>());
  }
  return tokens;
}

void Field::expected(std::string_view what) const {
  refuse(fmt::format("is {}, but must be {}.",
                     *this ? printable(to_json_text(*value_), 40) : "missing or null", what));
}

void Field::refuse(std::string_view reason, std::string code) const {
  const std::string name = path_.empty() ? "the request" : "`" + path_ + "`";
  throw HttpError(400, fmt::format("{} {}", name, reason), std::move(code), path_);
}

RequestFields::RequestFields(const Json& body) : body_(body, "") {
  if (!body.is_object()) body_.expected("a JSON object");
  body_.limit_size(max_request_fields);
}

Field RequestFields::operator[](std::string_view key) {
  asked_.emplace_back(key);
  return body_[key];
}

Field RequestFields::any_of(std::initializer_list<std::string_view> keys) {
  Field first = (*this)[*keys.begin()];
  for (const std::string_view key : keys) {
    if (Field field = (*this)[key]; !first && field) first = std::move(field);
  }
  return first;
}

std::vector<Field> RequestFields::rest() const {
  std::vector<Field> rest;
  for (const auto& [key, value] : body_.json().get_ref<const Json::object_t&>()) {
    if (!value.is_null() && std::ranges::count(asked_, key) == 0) rest.emplace_back(value, key);
  }
  return rest;
}

bool is_empty_text(const Json& value) {
  return value.is_string() && value.get_ref<const std::string&>().empty();
}

}  // namespace caravan

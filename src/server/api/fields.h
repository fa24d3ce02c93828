#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "base/units.h"

namespace caravan {

/// A value within a request, which knows its place, as in `tools[0].function.name`. Null and
/// missing are the same. Whatever has the wrong type throws a 400 that names the place.
class Field {
 public:
  Field(const Json& value, std::string path) : value_(&value), path_(std::move(path)) {}

  explicit operator bool() const;
  const Json& json() const { return *value_; }
  const std::string& path() const { return path_; }

  /// Any member of what is missing is missing.
  Field operator[](std::string_view key) const;
  /// None if it is missing.
  std::vector<Field> elements() const;
  /// Of an array or an object.
  void limit_size(size_t most) const;

  const std::string& text() const;
  bool flag(bool otherwise) const;
  std::optional<int64_t> integer(int64_t least, int64_t most) const;
  /// The index of the choice; 0 if it is missing.
  size_t choice(std::initializer_list<std::string_view> choices) const;
  std::vector<TokenId> tokens(uint32_t vocabulary_size) const;

  [[noreturn]] void expected(std::string_view what) const;
  /// `reason` follows the field's name.
  [[noreturn]] void refuse(std::string_view reason, std::string code = {}) const;

 private:
  const Json* value_;
  std::string path_;
};

/// A request's body, which remembers which of its fields were asked for.
class RequestFields {
 public:
  /// `body` must outlive it.
  explicit RequestFields(const Json& body);

  Field operator[](std::string_view key);
  /// The first of these that is given.
  Field any_of(std::initializer_list<std::string_view> keys);
  /// Those that are given, and were not asked for.
  std::vector<Field> rest() const;

 private:
  Field body_;
  std::vector<std::string> asked_;
};

bool is_empty_text(const Json& value);

}  // namespace caravan

#include "formats/settings.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/utf8.h"

namespace caravan {

Settings::Settings(const Json& object, std::string source, std::string path)
    : object_(&object), source_(std::move(source)), path_(std::move(path)) {
  if (!object.is_object()) {
    fail("{} holds {}, but must hold a JSON object. Download it again.", source_,
         printable(to_json_text(object)));
  }
}

const Json* Settings::find(std::string_view key) const {
  const auto found = object_->find(std::string(key));
  return found == object_->end() || found->is_null() ? nullptr : &*found;
}

uint32_t Settings::count(std::string_view key, std::optional<uint32_t> fallback) const {
  const Json* value = find(key);
  if (value == nullptr && fallback) return *fallback;
  const double whole = value != nullptr && value->is_number() ? value->get<double>() : -1;
  if (whole < 0 || whole > UINT32_MAX || whole != std::floor(whole)) {
    reject(key, "a whole number from 0 to 4294967295");
  }
  return static_cast<uint32_t>(whole);
}

double Settings::number(std::string_view key, std::optional<double> fallback) const {
  const Json* value = find(key);
  if (value == nullptr && fallback) return *fallback;
  if (value == nullptr || !value->is_number()) reject(key, "a number");
  return value->get<double>();
}

bool Settings::flag(std::string_view key, bool fallback) const {
  const Json* value = find(key);
  if (value == nullptr) return fallback;
  if (!value->is_boolean()) reject(key, "true or false");
  return value->get<bool>();
}

std::string Settings::text(std::string_view key, std::optional<std::string_view> fallback) const {
  const Json* value = find(key);
  if (value == nullptr && fallback) return std::string(*fallback);
  if (value == nullptr || !value->is_string()) reject(key, "a string");
  return value->get<std::string>();
}

std::vector<float> Settings::numbers(std::string_view key) const {
  const Json* list = find(key);
  if (list == nullptr || !list->is_array() || !std::ranges::all_of(*list, &Json::is_number)) {
    reject(key, "a list of numbers");
  }
  return list->get<std::vector<float>>();
}

std::vector<std::string> Settings::texts(std::string_view key) const {
  const Json* list = find(key);
  if (list == nullptr || !list->is_array() || !std::ranges::all_of(*list, &Json::is_string)) {
    reject(key, "a list of strings");
  }
  return list->get<std::vector<std::string>>();
}

Settings Settings::nested(std::string_view key) const {
  static const Json nothing = Json::object();
  const Json* object = find(key);
  if (object != nullptr && !object->is_object()) reject(key, "an object");
  return {object != nullptr ? *object : nothing, source_, fmt::format("{}{}.", path_, key)};
}

void Settings::reject(std::string_view key, std::string_view expected) const {
  fail("{}, but must be {}. Correct it or download the file again.", describe(key), expected);
}

void Settings::refuse(std::string_view key, std::string_view supported) const {
  fail("{}, which Caravan does not support. It supports {}. Choose another model.", describe(key),
       supported);
}

std::string Settings::describe(std::string_view key) const {
  const auto value = object_->find(std::string(key));
  return fmt::format("{}: \"{}{}\" is {}", source_, path_, key,
                     value != object_->end() ? printable(to_json_text(*value)) : "missing");
}

}  // namespace caravan

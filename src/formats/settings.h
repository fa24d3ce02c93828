#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace caravan {

inline constexpr Bytes max_config_size = mebibytes(1);

/// Typed access to a JSON object of settings, which must outlive it. A null counts as absent. A
/// value of the wrong type, or an absent one without a fallback, fails, naming the file and key.
class Settings {
 public:
  /// `source` names the file, and `path` the object's place in it: "rope_scaling.".
  Settings(const Json& object, std::string source, std::string path = {});

  const Json& json() const { return *object_; }
  const std::string& source() const { return source_; }
  const std::string& path() const { return path_; }

  /// Null if absent.
  const Json* find(std::string_view key) const;
  bool has(std::string_view key) const { return find(key) != nullptr; }

  uint32_t count(std::string_view key, std::optional<uint32_t> fallback = {}) const;
  double number(std::string_view key, std::optional<double> fallback = {}) const;
  bool flag(std::string_view key, bool fallback) const;
  std::string text(std::string_view key, std::optional<std::string_view> fallback = {}) const;
  std::vector<float> numbers(std::string_view key) const;
  std::vector<std::string> texts(std::string_view key) const;
  /// An absent object is an empty one.
  Settings nested(std::string_view key) const;

  /// Fails because the value of `key` is wrong. `expected` follows "must be".
  [[noreturn]] void reject(std::string_view key, std::string_view expected) const;
  /// Fails because the value of `key` asks for mathematics that Caravan lacks.
  [[noreturn]] void refuse(std::string_view key, std::string_view supported) const;

 private:
  std::string describe(std::string_view key) const;

  const Json* object_;
  std::string source_;
  std::string path_;
};

}  // namespace caravan

#include "formats/gguf/metadata.h"

#include <array>
#include <charconv>
#include <cmath>

#include "base/utf8.h"

namespace caravan::gguf {
namespace {

constexpr uint32_t max_list_depth = 8;

/// By ValueType; 0 where the size varies.
constexpr std::array<uint8_t, 13> value_sizes = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

ValueType read_value_type(Cursor& cursor, const std::string& key) {
  const auto type = cursor.number<uint32_t>();
  if (type >= value_sizes.size()) {
    fail_damaged(cursor.source(), "the key {} has the unknown type {}", printable(key), type);
  }
  return static_cast<ValueType>(type);
}

void skip_values(Cursor& cursor, const std::string& key, ValueType type, uint64_t count,
                 uint32_t depth = 1) {
  if (type == ValueType::string) {
    for (uint64_t i = 0; i < count; ++i) {
      cursor.skip(cursor.count("bytes of text", max_string_size.count));
    }
  } else if (type == ValueType::array) {
    if (depth == max_list_depth) {
      fail_damaged(cursor.source(), "the key {} nests lists more than {} deep", printable(key),
                   max_list_depth);
    }
    for (uint64_t i = 0; i < count; ++i) {
      const ValueType inner = read_value_type(cursor, key);
      skip_values(cursor, key, inner, cursor.count("values for one key", max_array_length),
                  depth + 1);
    }
  } else {
    cursor.skip(count * value_sizes.at(static_cast<size_t>(type)));
  }
}

double read_number(Cursor& cursor, ValueType type) {
  switch (type) {
    case ValueType::i8: return cursor.number<int8_t>();
    case ValueType::u16: return cursor.number<uint16_t>();
    case ValueType::i16: return cursor.number<int16_t>();
    case ValueType::u32: return cursor.number<uint32_t>();
    case ValueType::i32: return cursor.number<int32_t>();
    case ValueType::u64: return static_cast<double>(cursor.number<uint64_t>());
    case ValueType::i64: return static_cast<double>(cursor.number<int64_t>());
    case ValueType::f32: return cursor.number<float>();
    case ValueType::f64: return cursor.number<double>();
    default: return cursor.number<uint8_t>();
  }
}

double shortest_decimal(float value) {
  std::array<char, 32> digits{};
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
  double decimal = value;
  std::from_chars(digits.data(), end, decimal);
  return decimal;
}

}  // namespace

Metadata::Metadata(std::shared_ptr<const ByteSource> file, Cursor& cursor, uint64_t count)
    : file_(std::move(file)) {
  for (uint64_t i = 0; i < count; ++i) {
    const std::string key(cursor.string(max_key_length));
    Place place{.type = read_value_type(cursor, key), .count = 1};
    place.is_array = place.type == ValueType::array;
    if (place.is_array) {
      place.type = read_value_type(cursor, key);
      place.count = cursor.count("values for one key", max_array_length);
    }
    place.offset = cursor.position();
    skip_values(cursor, key, place.type, place.count);
    place.end = cursor.position();
    if (!places_.emplace(key, place).second) {
      fail_damaged(source(), "the key \"{}\" occurs twice", printable(key));
    }
  }
}

template <class Visit>
void Metadata::each_value(const std::string& key, bool of_text, const Visit& visit) const {
  const auto found = places_.find(key);
  if (found == places_.end()) return;
  const Place& place = found->second;
  if (place.type == ValueType::array) {
    fail_damaged(source(), "the key {} holds lists within a list", key);
  }
  if (place.count > 0 && (place.type == ValueType::string) != of_text) {
    fail_damaged(source(), "the key {} holds {}", key,
                 of_text ? "numbers instead of text" : "text instead of numbers");
  }
  // Each text follows its length.
  if (of_text &&
      place.end - place.offset - place.count * sizeof(uint64_t) > max_string_size.count) {
    fail_damaged(source(), "the key {} holds more than {} of text", key,
                 to_string(max_string_size));
  }
  Cursor cursor(*file_, place.offset);
  for (uint64_t i = 0; i < place.count; ++i) visit(cursor, place.type);
}

void Metadata::require_single(const std::string& key) const {
  if (is_array(key)) fail_damaged(source(), "the key {} holds a list instead of one value", key);
}

std::optional<double> Metadata::number(const std::string& key) const {
  require_single(key);
  std::optional<double> value;
  each_value(key, false, [&](Cursor& cursor, ValueType type) {
    value = type == ValueType::f32 ? shortest_decimal(cursor.number<float>())
                                   : read_number(cursor, type);
  });
  return value;
}

std::optional<uint32_t> Metadata::count(const std::string& key) const {
  const std::vector<uint32_t> values = counts(key);
  if (values.empty()) return std::nullopt;
  if (std::ranges::min(values) != std::ranges::max(values)) {
    fail("{}: {} varies from {} to {}, but Caravan runs only models whose layers are alike.",
         source(), key, std::ranges::min(values), std::ranges::max(values));
  }
  return values[0];
}

std::optional<bool> Metadata::flag(const std::string& key) const {
  const std::optional<double> value = number(key);
  if (!value) return std::nullopt;
  return *value != 0;
}

std::optional<std::string> Metadata::text(const std::string& key) const {
  require_single(key);
  if (!has(key)) return std::nullopt;
  return std::string(texts(key)[0]);
}

std::vector<float> Metadata::floats(const std::string& key) const {
  std::vector<float> values;
  each_value(key, false, [&](Cursor& cursor, ValueType type) {
    values.push_back(static_cast<float>(read_number(cursor, type)));
  });
  return values;
}

std::vector<uint32_t> Metadata::counts(const std::string& key) const {
  std::vector<uint32_t> values;
  each_value(key, false, [&](Cursor& cursor, ValueType type) {
    const double value = read_number(cursor, type);
    if (value != std::floor(value) || value < 0 || value > UINT32_MAX) {
      fail_damaged(source(), "the key {} holds {} instead of a whole number from 0 to {}", key,
                   value, UINT32_MAX);
    }
    values.push_back(static_cast<uint32_t>(value));
  });
  return values;
}

StringList Metadata::texts(const std::string& key) const {
  StringList values;
  each_value(key, true, [&](Cursor& cursor, ValueType) {
    values.push_back(cursor.string(max_string_size.count));
  });
  return values;
}

}  // namespace caravan::gguf

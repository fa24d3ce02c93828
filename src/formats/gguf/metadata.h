#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/byte_source.h"
#include "formats/gguf/cursor.h"
#include "text/string_list.h"

namespace caravan::gguf {

inline constexpr uint64_t max_key_count = 1 << 14;
inline constexpr uint64_t max_key_length = 1 << 10;
inline constexpr uint64_t max_array_length = 1 << 22;
inline constexpr Bytes max_string_size = mebibytes(64);  ///< Also of a list of them that is read.

/// The format's own numbers for them.
enum class ValueType : uint32_t {
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  f32,
  boolean,
  string,
  array,
  u64,
  i64,
  f64
};

/// A file's keys. Only their places are held: a value is read when it is asked for, and one of the
/// wrong kind fails, naming the key. A single value counts as a list of one.
class Metadata {
 public:
  /// Indexes `count` keys, leaving `cursor` after the last.
  Metadata(std::shared_ptr<const ByteSource> file, Cursor& cursor, uint64_t count);

  const std::string& source() const { return file_->name(); }
  bool has(const std::string& key) const { return places_.contains(key); }
  bool is_array(const std::string& key) const { return has(key) && places_.at(key).is_array; }
  /// How many values `key` has, without reading them.
  uint64_t length(const std::string& key) const { return has(key) ? places_.at(key).count : 0; }

  /// Any type of number will do. An f32 gives the shortest decimal that rounds to it, which is
  /// nearly always the one in the model's config.json.
  std::optional<double> number(const std::string& key) const;
  /// Also accepts a list of equal numbers, as files have that give one for each layer.
  std::optional<uint32_t> count(const std::string& key) const;
  std::optional<bool> flag(const std::string& key) const;
  std::optional<std::string> text(const std::string& key) const;

  /// These are empty if the key is absent.
  std::vector<float> floats(const std::string& key) const;
  std::vector<uint32_t> counts(const std::string& key) const;
  StringList texts(const std::string& key) const;

  /// What one of the above gave for `key`, which the file must have.
  template <class T>
  T required(std::optional<T> (Metadata::*read)(const std::string&) const,
             const std::string& key) const {
    const std::optional<T> value = (this->*read)(key);
    if (!value) fail_damaged(source(), "the key {} is missing", key);
    return *value;
  }

 private:
  struct Place {
    ValueType type;  ///< Of the elements, if it is an array.
    bool is_array;
    uint64_t count;
    uint64_t offset;
    uint64_t end;
  };

  template <class Visit>
  void each_value(const std::string& key, bool of_text, const Visit& visit) const;
  void require_single(const std::string& key) const;

  std::shared_ptr<const ByteSource> file_;
  std::map<std::string, Place> places_;
};

}  // namespace caravan::gguf

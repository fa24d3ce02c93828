#pragma once

#include <array>
#include <bit>
#include <string>
#include <string_view>

#include "formats/gguf/header.h"

namespace caravan::gguf {

/// Builds a version 3 header. llama.cpp insists on each key's type, so the caller names it.
class HeaderWriter {
 public:
  void count(std::string_view key, uint32_t value) { single(key, ValueType::u32, value); }
  void number(std::string_view key, double value) {
    single(key, ValueType::f32, static_cast<float>(value));
  }
  void exact_number(std::string_view key, double value) { single(key, ValueType::f64, value); }
  void flag(std::string_view key, bool value) { single(key, ValueType::boolean, value); }
  void text(std::string_view key, std::string_view value) { single(key, ValueType::string, value); }

  /// Each of `values` is stored as a `Stored`, which must be the C++ type for `type`.
  template <class Stored, class List>
  void list(std::string_view key, ValueType type, const List& values) {
    single(key, ValueType::array, type);
    append(keys_, uint64_t{values.size()});
    for (size_t i = 0; i < values.size(); ++i) append(keys_, static_cast<Stored>(values[i]));
  }

  /// Lists a tensor whose bytes will follow those of the one before, aligned.
  void tensor(std::string_view name, const Tensor& tensor);

  /// The header so far, padded to where the first tensor starts.
  std::string bytes() const;
  uint64_t data_size() const { return data_size_; }

 private:
  template <class T>
  static void append(std::string& to, T value) {
    const auto bytes = std::bit_cast<std::array<char, sizeof value>>(value);
    to.append(bytes.data(), bytes.size());
  }
  static void append(std::string& to, std::string_view text) {
    append(to, uint64_t{text.size()});
    to += text;
  }

  template <class T>
  void single(std::string_view key, ValueType type, T value) {
    append(keys_, key);
    append(keys_, type);
    append(keys_, value);
    ++key_count_;
  }

  std::string keys_;
  std::string tensors_;
  uint64_t key_count_ = 0;
  uint64_t tensor_count_ = 0;
  uint64_t data_size_ = 0;
};

}  // namespace caravan::gguf

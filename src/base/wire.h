#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/units.h"

// Values as bytes, for messages between nodes. Numbers are little-endian, as on every processor
// that Caravan runs on; a struct is the members that its CARAVAN_FIELDS lists.

namespace caravan {

template <class T>
concept WireNumber = std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, Range> ||
    std::is_same_v<T, Bytes>;

template <class T>
concept WireStruct = requires(T value) {
  value.fields();
};

template <class T>
concept WireList = requires(T list) {
  list.resize(0);
};

/// Appends to a buffer, which allocates only if that must grow.
class WireWriter {
 public:
  explicit WireWriter(std::vector<std::byte>& out) : out_(out) {}

  template <WireNumber T>
  void put(const T& value) {
    const size_t end = out_.size();
    out_.resize(end + sizeof value);
    std::memcpy(&out_[end], &value, sizeof value);
  }
  template <WireStruct T>
  void put(const T& value) {
    std::apply([this](const auto&... members) { (this->put(members), ...); }, value.fields());
  }
  template <WireList T>
  void put(const T& list) {
    put(static_cast<uint32_t>(list.size()));
    for (const auto& element : list) put(element);
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <class... Choices>
  void put(const std::variant<Choices...>& value) {
    put(static_cast<uint8_t>(value.index()));
    std::visit([this](const auto& choice) { this->put(choice); }, value);
  }
  template <class T>
  void put(const std::shared_ptr<const T>& value) {
    put(*value);
  }

 private:
  std::vector<std::byte>& out_;
};

/// Fills existing values, reusing their memory. It never reads past its bytes, but what it gives
/// may still be nonsense. Its lists take at most 16 times the memory of those bytes, and 64 KiB.
class WireReader {
 public:
  explicit WireReader(std::span<const std::byte> bytes)
      : left_(bytes), list_room_(uint64_t{16} * bytes.size() + kibibytes(64).count) {}

  template <WireNumber T>
  void get(T& value) {
    require(sizeof value <= left_.size());
    std::memcpy(&value, left_.data(), sizeof value);
    left_ = left_.subspan(sizeof value);
  }
  void get(bool& value) { value = take<uint8_t>() != 0; }
  template <WireStruct T>
  void get(T& value) {
    std::apply([this](auto&... members) { (this->get(members), ...); }, value.fields());
  }
  template <WireList T>
  void get(T& list) {
    const auto size = take<uint32_t>();
    const uint64_t bytes = uint64_t{size} * sizeof(typename T::value_type);
    require(size <= left_.size() && bytes <= list_room_);
    list_room_ -= bytes;
    list.resize(size);
    for (auto& element : list) get(element);
  }
  template <class T>
  void get(std::optional<T>& value) {
    value.reset();
    if (take<bool>()) value = take<T>();
  }
  template <class... Choices>
  void get(std::variant<Choices...>& value) {
    const auto index = take<uint8_t>();
    require(index < sizeof...(Choices));
    size_t candidate = 0;
    ((candidate++ == index ? get(value.template emplace<Choices>()) : void()), ...);
  }
  template <class T>
  void get(std::shared_ptr<const T>& value) {
    value = std::make_shared<const T>(take<T>());
  }

  template <class T>
  T take() {
    T value{};
    get(value);
    return value;
  }

  /// Fails if bytes are left over.
  void finish() const { require(left_.empty()); }

 private:
  static void require(bool holds) {
    if (!holds) fail("a message from another node is malformed. Run one version on all of them.");
  }

  std::span<const std::byte> left_;
  uint64_t list_room_;
};

}  // namespace caravan

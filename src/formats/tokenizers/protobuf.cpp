#include "formats/tokenizers/protobuf.h"

#include <cstring>

#include "base/error.h"

namespace caravan {
namespace {

class ProtobufCursor {
 public:
  ProtobufCursor(std::string_view message, const std::string& source)
      : rest_(message), source_(source) {}

  bool at_end() const { return rest_.empty(); }

  ProtobufField read_field() {
    enum WireType { varint = 0, fixed64 = 1, length_first = 2, fixed32 = 5 };
    const uint64_t key = read_varint();
    ProtobufField field{.number = key >> 3};
    switch (key & 7) {
      case varint: field.value = read_varint(); break;
      case fixed64: std::memcpy(&field.value, take(8).data(), 8); break;
      case length_first: field.bytes = take(read_varint()); break;
      case fixed32: std::memcpy(&field.value, take(4).data(), 4); break;
      default: fail_as_damaged();
    }
    return field;
  }

 private:
  [[noreturn]] void fail_as_damaged() const {
    fail("{} is incomplete or damaged. Download it again.", source_);
  }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) fail_as_damaged();
    const std::string_view taken = rest_.substr(0, static_cast<size_t>(count));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  uint64_t read_varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(take(1)[0]);
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    fail_as_damaged();
  }

  std::string_view rest_;
  const std::string& source_;
};

}  // namespace

void for_each_protobuf_field(std::string_view message, const std::string& source,
                             FunctionRef<void(const ProtobufField&)> visit) {
  for (ProtobufCursor cursor(message, source); !cursor.at_end();) visit(cursor.read_field());
}

}  // namespace caravan

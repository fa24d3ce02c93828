#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace caravan {

/// One field of a Protocol Buffers message. Whichever of the values does not apply is empty.
struct ProtobufField {
  uint64_t number = 0;
  uint64_t value = 0;      ///< An integer, or a float's bits.
  std::string_view bytes;  ///< A string or a nested message.
};

/// Visits the fields in order. Fails, naming `source`, if the message is cut off or damaged.
void for_each_protobuf_field(std::string_view message, const std::string& source,
                             FunctionRef<void(const ProtobufField&)> visit);

}  // namespace caravan

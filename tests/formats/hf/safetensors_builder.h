#pragma once

#include <fmt/format.h>

#include <numeric>
#include <string>
#include <vector>

namespace caravan {

/// A safetensors file with this very header.
inline std::string safetensors_with_header(const std::string& header, const std::string& data) {
  std::string file;
  for (size_t shift = 0; shift < 64; shift += 8) {
    file += static_cast<char>(uint64_t{header.size()} >> shift);
  }
  return file + header + data;
}

class SafetensorsBuilder {
 public:
  SafetensorsBuilder& add(std::string_view name, std::string_view dtype,
                          const std::vector<size_t>& shape, std::string_view bytes) {
    entries_.push_back(fmt::format(R"("{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                                   name, dtype, fmt::join(shape, ","), data_.size(),
                                   data_.size() + bytes.size()));
    data_ += bytes;
    return *this;
  }

  /// An F32 tensor whose values count up from `first`.
  SafetensorsBuilder& counting(std::string_view name, const std::vector<size_t>& shape,
                               float first = 0) {
    std::vector<float> values(
        std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies()));
    std::iota(values.begin(), values.end(), first);
    return add(name, "F32", shape,
               {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
  }

  std::string file() const {
    return safetensors_with_header(fmt::format("{{{}}}", fmt::join(entries_, ",")), data_);
  }

 private:
  std::vector<std::string> entries_;
  std::string data_;
};

}  // namespace caravan

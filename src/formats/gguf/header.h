#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "formats/gguf/metadata.h"
#include "formats/tensor.h"

namespace caravan::gguf {

inline constexpr std::string_view magic = "GGUF";
inline constexpr uint64_t default_alignment = 32;
inline constexpr uint64_t max_tensor_count = 1 << 16;
/// The format allows 64, but files of image models have more, and should be refused as those.
inline constexpr uint64_t max_tensor_name_length = 128;

using Tensors = std::map<std::string, Tensor, std::less<>>;

/// A tensor as the header lists it.
struct TensorEntry {
  std::string name;
  std::array<uint64_t, 4> sizes = {1, 1, 1, 1};  ///< Columns first.
  uint32_t type_id = 0;
  uint64_t offset = 0;  ///< From the end of the header, once that is aligned.
};

/// All that precedes the weights in one file.
struct Header {
  std::shared_ptr<const ByteSource> file;
  uint32_t version;
  Metadata keys;
  std::vector<TensorEntry> tensors;
  uint64_t size;
};

/// Checks the structure alone, so it accepts any architecture and any type of tensor.
Header read_header(const std::shared_ptr<const ByteSource>& file);

/// Adds the file's tensors as they are stored. Fails on one whose type is unknown, whose name is
/// taken, or whose bytes overlap another's or lie outside the file.
void add_stored_tensors(const Header& header, Tensors& tensors);

}  // namespace caravan::gguf

#include "cli/reports/npy_file.h"

#include <fmt/core.h>

namespace caravan {

NpyFile::NpyFile(std::string path, size_t columns) : file_(std::move(path)), columns_(columns) {
  const std::string start = header();
  file_.append(std::as_bytes(std::span(start)));
}

void NpyFile::add_row(std::span<const float> row) {
  file_.append(std::as_bytes(row));
  ++rows_;
}

void NpyFile::commit() {
  const std::string start = header();
  file_.rewrite_start(std::as_bytes(std::span(start)));
  file_.commit();
}

std::string NpyFile::header() const {
  // Format 1.0, padded to 128 bytes whatever the shape, so that it can be rewritten.
  constexpr char text_length = 118;
  const std::string text = fmt::format(
      "{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows_, columns_);
  return std::string{'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, text_length, 0} +
         fmt::format("{:<{}}\n", text, text_length - 1);
}

}  // namespace caravan

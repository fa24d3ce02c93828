#pragma once

#include <span>
#include <string>

#include "os/files.h"

namespace caravan {

/// A two-dimensional NumPy array of floats, written row by row.
class NpyFile {
 public:
  NpyFile(std::string path, size_t columns);

  void add_row(std::span<const float> row);
  void commit();

 private:
  std::string header() const;

  OutputFile file_;
  size_t columns_;
  size_t rows_ = 0;
};

}  // namespace caravan

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/fields.h"

namespace caravan {

/// What changes whenever a file's content does. Unlike `modified`, no program can set `changed`.
struct FileStamp {
  std::string path;
  uint64_t size = 0;
  uint64_t inode = 0;
  int64_t modified_ns = 0;
  int64_t changed_ns = 0;
  CARAVAN_FIELDS(path, size, inode, modified_ns, changed_ns)

  friend bool operator==(const FileStamp&, const FileStamp&) = default;
};

/// How a Checkpoint was opened. Two with equal origins have equal weights.
struct Origin {
  std::string folder;  ///< An absolute path.
  std::string file;    ///< Empty for the folder itself.
  std::string quantize;
  bool random_weights = false;
  std::vector<FileStamp> files;  ///< All that were looked at.
  CARAVAN_FIELDS(folder, file, quantize, random_weights, files)
};

}  // namespace caravan

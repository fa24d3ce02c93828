#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "base/error.h"

namespace caravan {

/// A new, empty folder that lasts as long as this does.
class ScratchFolder {
 public:
  ScratchFolder() { ensure(::mkdtemp(path_.data()) != nullptr, "a scratch folder can be made"); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  std::string path_of(const std::string& file) const { return path_ + "/" + file; }

  /// Makes the file and its folders, and returns its path.
  std::string write(const std::string& file, std::string_view content) const {
    const std::filesystem::path target = path_of(file);
    std::filesystem::create_directories(target.parent_path());
    std::ofstream(target, std::ios::binary) << content;
    return target;
  }

 private:
  std::string path_ = testing::TempDir() + "caravan-XXXXXX";
};

}  // namespace caravan

#pragma once

#include <filesystem>
#include <span>

#include "hub/digest.h"
#include "os/descriptor.h"

namespace caravan {

/// A download in progress, under a name of its own. What has arrived stays on disk for the next
/// attempt, or the next process. The caller holds the file's lock.
class PartialFile {
 public:
  /// Goes on from what is at `path`. `progress` must outlive this.
  PartialFile(std::filesystem::path path, const RepositoryFile& file, const PullProgress& progress);

  const RepositoryFile& listed() const { return listed_; }
  Bytes size() const { return check_.size_seen(); }
  bool full() const { return size() == listed_.size; }

  void append(std::span<const std::byte> data);
  void clear();
  /// If the content has the listed hash, moves it to `final_path`. If not, clears it.
  bool finish_as(const std::filesystem::path& final_path);

 private:
  std::filesystem::path path_;
  RepositoryFile listed_;
  const PullProgress& progress_;
  Descriptor file_;
  ContentCheck check_;
};

}  // namespace caravan

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "os/descriptor.h"

namespace caravan {

/// A folder of files named by hashes, which stays within a size by deleting those that were used
/// least recently. Processes may share it. It leaves files with other names alone.
///
/// What was used since it was opened is never deleted to make room, or else a model larger than the
/// limit would push out each of its own pieces just before its next use.
class CacheFolder {
 public:
  /// Makes the folder if need be. Without a `limit`, it may take half of the room on its disk, or
  /// on tmpfs an eighth of the memory. A folder that cannot be written is still read.
  CacheFolder(std::string path, std::optional<Bytes> limit);

  const std::string& path() const { return path_; }
  /// Why nothing can be added; empty if something can.
  const std::string& fault() const { return fault_; }
  bool is_in_memory() const;

  /// For reading; counts as a use. Empty if there is no such file. Any thread may call it.
  Descriptor open(const std::string& name) const;

  /// One process at a time changes the folder, by the calls below.
  class Turn {
   public:
    explicit Turn(const CacheFolder& folder);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();
    /// False if it is another's turn.
    explicit operator bool() const { return is_ours_; }

   private:
    int lock_;
    bool is_ours_;
  };

  struct Usage {
    Bytes used;
    Bytes limit;
  };
  /// Adds up the files, and needs no turn.
  Usage measure();
  /// The same, and deletes what is beyond the limit. It comes before the first `replace`.
  void take_stock(const Turn& turn);
  /// An empty file with room for `size` bytes, in place of any of that name. Empty if there is no
  /// room, and the old one then stays.
  Descriptor replace(const Turn& turn, const std::string& name, Bytes size);

 private:
  struct Entry {
    int64_t used_ns;
    std::string name;
    friend auto operator<=>(const Entry&, const Entry&) = default;
  };

  std::optional<Entry> look_at(const std::string& name, uint64_t& size) const;
  bool delete_oldest(bool even_if_in_use);
  bool lacks_room(uint64_t size) const;
  uint64_t on_disk(uint64_t size) const;
  void publish_usage() const;

  std::string path_;
  std::optional<Bytes> wanted_limit_;
  std::string fault_;
  Descriptor folder_;
  Descriptor ledger_;  ///< The lock, and the bytes in use for whoever holds it next.
  int64_t opened_ns_ = 0;
  uint64_t disk_block_ = 4096;
  uint64_t limit_ = 0;
  uint64_t used_ = 0;
  std::vector<Entry> oldest_;  ///< Some of them, the very oldest last.
};

}  // namespace caravan

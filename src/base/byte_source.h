#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"

namespace caravan {

/// A file's bytes, wherever they are. Any number of threads may read at once.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  /// What to call it in a message: usually its path.
  virtual const std::string& name() const = 0;
  virtual uint64_t size() const = 0;
  /// Fills all of `out`. A range past the end fails, naming the file as incomplete.
  void read(uint64_t offset, std::span<std::byte> out) const;
  /// The same from pieces of `piece_bytes`, whose starts are `stride_bytes` apart.
  void read_strided(uint64_t offset, uint64_t stride_bytes, size_t piece_bytes,
                    std::span<std::byte> out) const;
  /// Fails in the same way unless `length` bytes exist from `offset` on.
  void require(uint64_t offset, uint64_t length) const;
  /// The whole content, byte for byte. Fails if there is more than `limit`.
  std::string read_all(Bytes limit) const;
  /// The whole content as UTF-8, however it was saved: see `decode_text`.
  std::string read_text(Bytes limit) const;

 private:
  virtual void read_within(uint64_t offset, std::span<std::byte> out) const = 0;
  /// Follows each read, and fails if what was read may not be what was opened.
  virtual void require_unchanged() const {}
};

/// The files that lie together with a model.
class Folder {
 public:
  virtual ~Folder() = default;

  virtual const std::string& name() const = 0;
  /// The names of its files, sorted. A broken link counts, and fails when it is looked for.
  virtual std::vector<std::string> list() const = 0;
  /// Null if there is no such file. A name that leads out of the folder fails.
  virtual std::shared_ptr<const ByteSource> find(std::string_view file) const = 0;
  /// Like `find`, but fails, naming the file, if it is missing.
  std::shared_ptr<const ByteSource> open(std::string_view file) const;
};

std::shared_ptr<const ByteSource> memory_source(std::string name, std::string content);
std::shared_ptr<const Folder> memory_folder(std::string name,
                                            const std::map<std::string, std::string>& files);

}  // namespace caravan

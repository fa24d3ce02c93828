#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/byte_source.h"
#include "os/descriptor.h"

namespace caravan {

/// A regular file, read by offset: it is never mapped, so it adds nothing to resident memory and a
/// file that shrinks or is written to gives an error, not a signal or other content.
std::shared_ptr<const ByteSource> open_file(const std::string& path);
std::shared_ptr<const Folder> open_folder(const std::string& path);

/// Everything in a file or a pipe, byte for byte. Fails if there is more than `limit`.
std::string read_file(const std::string& path, Bytes limit);

/// Writes all of `data`, or fails naming `name` and the cause.
void write_all(int descriptor, std::span<const std::byte> data, const std::string& name);

/// The system's words for the current `errno`.
std::string last_system_error();
/// Fails with those words, and the cure for a full disk or a bad path.
[[noreturn]] void fail_to_write(const std::string& name);

/// A new file that gets its name only once it is complete. Without `commit` nothing remains, and
/// an older file of that name is untouched. A link stays, and the file behind it is replaced.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void append(std::span<const std::byte> data);
  /// Replaces the first bytes, for headers that are known last.
  void rewrite_start(std::span<const std::byte> data);
  void commit();

 private:
  std::string path_;
  std::string partial_path_;
  Descriptor file_;
};

}  // namespace caravan

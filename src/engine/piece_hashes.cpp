#include "engine/piece_hashes.h"

#include <algorithm>
#include <chrono>

#include "base/wire.h"
#include "node/cache_folder.h"
#include "node/load_messages.h"
#include "node/model_files.h"
#include "os/disk.h"

namespace caravan {
namespace {

// The number is the version of the format: a checksum, and then each piece's hash.
constexpr const char* hashes_subfolder = "/hashes-1";
// Those of two terabytes of models.
constexpr Bytes hashes_limit = mebibytes(64);

// Another build may decode or quantize differently, so it starts afresh.
ContentHash name_of_hashes(const PieceGrid& grid, const Origin& origin) {
  std::vector<std::byte> bytes;
  WireWriter writer(bytes);
  writer.put(origin);
  writer.put(stamp_file("/proc/self/exe"));
  writer.put(grid.size());
  for (const Weight& weight : grid.program().weights) writer.put(weight.name);
  return hash_bytes(bytes);
}

// A file can change again within one tick of its file system's clock and keep its stamp. A clock
// with whole seconds may be FAT's, which ticks every two.
bool has_settled(const FileStamp& file) {
  const std::chrono::nanoseconds changed(file.changed_ns);
  const std::chrono::milliseconds tick(file.changed_ns % 10'000'000 == 0 ? 2000 : 20);
  return std::chrono::abs(std::chrono::system_clock::now().time_since_epoch() - changed) > tick;
}

}  // namespace

PieceHashes::PieceHashes(const PieceGrid& grid, std::shared_ptr<const Origin> origin,
                         const std::string& cache_folder)
    : origin_(std::move(origin)), hashes_(grid.size()) {
  if (!origin_ || cache_folder.empty()) return;
  folder_ = cache_folder + hashes_subfolder;
  name_ = name_of_hashes(grid, *origin_);
  files_had_settled_ = std::ranges::all_of(origin_->files, has_settled);
  const Descriptor file = CacheFolder(folder_, hashes_limit).open(name_.text());
  if (!file || !read_at(file.number(), 0, bytes_in_place(saved_)) ||
      !read_at(file.number(), sizeof saved_, std::as_writable_bytes(std::span(hashes_))) ||
      saved_ != checksum()) {
    std::ranges::fill(hashes_, ContentHash{});
    saved_ = checksum();
  }
}

ContentHash PieceHashes::checksum() const {
  return hash_bytes(std::as_bytes(std::span(hashes_)), name_.low);
}

bool PieceHashes::may_be_saved() const {
  return files_had_settled_ && std::ranges::all_of(origin_->files, [](const FileStamp& file) {
           return stamp_file(file.path) == file;
         });
}

void PieceHashes::save() {
  if (!may_be_saved() || checksum() == saved_) return;
  CacheFolder folder(folder_, hashes_limit);
  const CacheFolder::Turn turn(folder);
  if (!turn || !folder.fault().empty()) return;
  folder.take_stock(turn);
  const auto bytes = std::as_bytes(std::span(hashes_));
  const Descriptor file = folder.replace(turn, name_.text(), {sizeof saved_ + bytes.size()});
  saved_ = checksum();
  if (file && write_at(file.number(), sizeof saved_, bytes)) {
    write_at(file.number(), 0, bytes_in_place(saved_));
  }
}

}  // namespace caravan

#include "node/model_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <mutex>

#include "formats/recipe.h"
#include "model/random_weights.h"
#include "os/files.h"
#include "os/interrupt.h"

namespace caravan {
namespace {

std::string absolute_folder(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  return ::realpath(path.c_str(), resolved.data()) == nullptr ? path : resolved.data();
}

class StampingFolder final : public Folder {
 public:
  explicit StampingFolder(std::shared_ptr<const Folder> folder)
      : folder_(std::move(folder)), path_(absolute_folder(folder_->name())) {}

  const std::string& name() const override { return folder_->name(); }
  std::vector<std::string> list() const override { return folder_->list(); }

  std::shared_ptr<const ByteSource> find(std::string_view file) const override {
    std::shared_ptr<const ByteSource> found = folder_->find(file);
    if (found) {
      const std::string path = fmt::format("{}/{}", path_, file);
      const std::lock_guard lock(mutex_);
      stamps_.try_emplace(path, stamp_file(path));
    }
    return found;
  }

  const std::string& path() const { return path_; }

  std::vector<FileStamp> stamps() const {
    const std::lock_guard lock(mutex_);
    std::vector<FileStamp> all;
    for (const auto& entry : stamps_) all.push_back(entry.second);
    return all;
  }

 private:
  std::shared_ptr<const Folder> folder_;
  std::string path_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, FileStamp> stamps_;
};

bool has_weight(const Checkpoint& checkpoint, const Program& program, const Weight& weight) {
  const auto found = checkpoint.tensors.find(weight.name);
  if (found == checkpoint.tensors.end()) return false;
  const Tensor& tensor = found->second;
  const uint32_t length = program[weight.axis].length;
  if (weight.is_vector()) return tensor.columns == length && tensor.total_rows() == weight.matrices;
  return tensor.type == weight.type && tensor.rows == length && tensor.columns == weight.columns &&
         tensor.matrices == weight.matrices;
}

}  // namespace

FileStamp stamp_file(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return {path};
  const auto nanoseconds = [](timespec time) {
    return int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
  };
  return {path, static_cast<uint64_t>(status.st_size), status.st_ino, nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim)};
}

Checkpoint open_stamped(const ModelLocation& location, const std::string& quantize,
                        bool random_weights, FunctionRef<void(const Checkpoint&)> on_opened) {
  const auto folder = std::make_shared<StampingFolder>(location.folder);
  Checkpoint checkpoint = open_checkpoint({folder, location.file});
  if (random_weights) checkpoint = with_random_weights(std::move(checkpoint));
  on_opened(checkpoint);
  checkpoint = quantize_checkpoint(std::move(checkpoint), quantize);
  checkpoint.origin = std::make_shared<const Origin>(
      Origin{folder->path(), location.file, quantize, random_weights, folder->stamps()});
  return checkpoint;
}

std::optional<Checkpoint> open_alike(const Origin& origin, const Program& program) {
  try {
    Checkpoint checkpoint = open_stamped({open_folder(origin.folder), origin.file}, origin.quantize,
                                         origin.random_weights, [](const Checkpoint& /*raw*/) {});
    const auto is_there = [&](const Weight& weight) {
      return has_weight(checkpoint, program, weight);
    };
    if (std::ranges::all_of(program.weights, is_there)) return checkpoint;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) throw;
  }
  return std::nullopt;
}

void read_piece(const Checkpoint& checkpoint, const Program& program, const Piece& piece,
                std::span<std::byte> stored) {
  throw_if_interrupted();
  const Weight& weight = program[piece.weight];
  const Tensor& tensor = checkpoint.tensors.at(weight.name);
  if (!weight.is_vector()) {
    return tensor.read(uint64_t{piece.matrix} * tensor.rows + piece.rows.begin,
                       stored.first(piece.size.count));
  }
  std::vector<float> values(tensor.columns);
  tensor.read_values(piece.matrix, values);
  std::ranges::copy(std::as_bytes(std::span(values).subspan(piece.rows.begin, piece.rows.size())),
                    stored.begin());
}

}  // namespace caravan

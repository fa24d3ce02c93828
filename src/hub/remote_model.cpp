#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "base/error.h"
#include "hub/hub.h"
#include "hub/remote.h"
#include "hub/selection.h"

namespace caravan {
namespace {

constexpr Bytes first_fetch = kibibytes(64);
constexpr Bytes max_fetched_of_a_file = mebibytes(256);

struct RemoteCommit {
  RemoteCommit(const HubSettings& settings, const HubName& model)
      : repository(settings, model), name(model.repository) {}

  RemoteRepository repository;
  std::string name;
  std::string commit;
  std::mutex mutex;
};

// Remembers what it has fetched, and fetches twice as much each time that a reader goes on.
class RemoteFile final : public ByteSource {
 public:
  RemoteFile(std::shared_ptr<RemoteCommit> remote, RepositoryFile file)
      : remote_(std::move(remote)),
        file_(std::move(file)),
        name_(remote_->name + "/" + file_.path) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return file_.size.count; }

 private:
  void read_within(uint64_t offset, std::span<std::byte> out) const override {
    const std::scoped_lock lock(remote_->mutex);
    const auto reaches = [&](const auto& part) {
      return part.first <= offset && offset <= part.first + part.second.size();
    };
    auto part = std::ranges::find_if(parts_, reaches);
    if (part == parts_.end()) part = parts_.try_emplace(offset).first;
    std::vector<std::byte>& bytes = part->second;
    const uint64_t needed = offset - part->first + out.size();
    if (const uint64_t had = bytes.size(); needed > had) {
      const uint64_t wanted =
          std::min(std::max({needed, 2 * had, first_fetch.count}), size() - part->first);
      fetched_ += {wanted - had};
      if (fetched_ > max_fetched_of_a_file) {
        fail("{} has more than {} of headers. Download it with `caravan pull`.", name_,
             to_string(max_fetched_of_a_file));
      }
      std::vector<std::byte> more(wanted - had);
      remote_->repository.read(remote_->commit, file_.path, {part->first + had}, more);
      bytes.insert(bytes.end(), more.begin(), more.end());
    }
    std::ranges::copy(std::span(bytes).subspan(offset - part->first, out.size()), out.begin());
  }

  std::shared_ptr<RemoteCommit> remote_;
  RepositoryFile file_;
  std::string name_;
  mutable std::map<uint64_t, std::vector<std::byte>> parts_;
  mutable Bytes fetched_;
};

// The files directly under `prefix`.
class RemoteFolder final : public Folder {
 public:
  RemoteFolder(std::shared_ptr<RemoteCommit> remote, std::string prefix)
      : remote_(std::move(remote)), prefix_(std::move(prefix)) {}

  void add(const Listing& files) {
    for (const RepositoryFile& file : files) {
      if (!file.path.starts_with(prefix_)) continue;
      files_.try_emplace(file.path.substr(prefix_.size()),
                         std::make_shared<RemoteFile>(remote_, file));
    }
  }

  const std::string& name() const override { return remote_->name; }

  std::vector<std::string> list() const override {
    std::vector<std::string> names;
    for (const auto& entry : files_) names.push_back(entry.first);
    return names;
  }

  std::shared_ptr<const ByteSource> find(std::string_view file) const override {
    const auto entry = files_.find(file);
    return entry == files_.end() ? nullptr : entry->second;
  }

 private:
  std::shared_ptr<RemoteCommit> remote_;
  std::string prefix_;
  std::map<std::string, std::shared_ptr<const ByteSource>, std::less<>> files_;
};

}  // namespace

std::optional<RemoteModel> open_remote_model(const HubName& name) {
  const HubSettings settings =
      read_hub_settings([](const char* variable) { return std::getenv(variable); });
  if (settings.offline) return std::nullopt;
  const auto remote = std::make_shared<RemoteCommit>(settings, name);
  if (!remote->repository.available()) return std::nullopt;
  remote->commit = remote->repository.latest_commit();
  const Listing listing = remote->repository.list(remote->commit);
  const Selection selection = select_files(listing, name, PullOptions::Wanted::everything);
  const size_t slash = selection.entry.rfind('/') + 1;
  const auto folder = std::make_shared<RemoteFolder>(remote, selection.entry.substr(0, slash));
  folder->add(selection.files);
  if (!selection.shard_index.empty()) {
    const auto shards = read_shard_names(*folder->open(selection.shard_index));
    folder->add(require_files(listing, shards, name));
  }
  return RemoteModel{folder, selection.entry.substr(slash)};
}

}  // namespace caravan

#include "base/byte_source.h"

#include <algorithm>

#include "base/checked.h"
#include "base/error.h"
#include "base/utf8.h"

namespace caravan {
namespace {

class MemorySource final : public ByteSource {
 public:
  MemorySource(std::string name, std::string content)
      : name_(std::move(name)), content_(std::move(content)) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return content_.size(); }

 private:
  void read_within(uint64_t offset, std::span<std::byte> out) const override {
    std::ranges::copy(std::as_bytes(std::span(content_)).subspan(offset, out.size()), out.begin());
  }

  std::string name_;
  std::string content_;
};

class MemoryFolder final : public Folder {
 public:
  MemoryFolder(std::string name, const std::map<std::string, std::string>& files)
      : name_(std::move(name)) {
    for (const auto& [file, content] : files) {
      files_[file] = memory_source(name_ + "/" + file, content);
    }
  }

  const std::string& name() const override { return name_; }

  std::vector<std::string> list() const override {
    std::vector<std::string> names;
    names.reserve(files_.size());
    for (const auto& entry : files_) names.push_back(entry.first);
    return names;
  }

  std::shared_ptr<const ByteSource> find(std::string_view file) const override {
    const auto found = files_.find(file);
    return found == files_.end() ? nullptr : found->second;
  }

 private:
  std::string name_;
  std::map<std::string, std::shared_ptr<const ByteSource>, std::less<>> files_;
};

}  // namespace

void ByteSource::require(uint64_t offset, uint64_t length) const {
  const uint64_t end = checked_add(offset, length, name());
  if (end > size()) {
    fail("{} is incomplete: it has {} bytes, but needs at least {}. Download or copy it again.",
         name(), size(), end);
  }
}

void ByteSource::read(uint64_t offset, std::span<std::byte> out) const {
  require(offset, out.size());
  if (out.empty()) return;
  read_within(offset, out);
  require_unchanged();
}

void ByteSource::read_strided(uint64_t offset, uint64_t stride_bytes, size_t piece_bytes,
                              std::span<std::byte> out) const {
  ensure(piece_bytes > 0 && out.size() % piece_bytes == 0, "whole pieces are read");
  for (; !out.empty(); out = out.subspan(piece_bytes), offset += stride_bytes) {
    require(offset, piece_bytes);
    read_within(offset, out.first(piece_bytes));
  }
  require_unchanged();
}

std::string ByteSource::read_all(Bytes limit) const {
  if (size() > limit.count) {
    fail("{} holds {}, but the limit for such a file is {}. Check that it is the right file.",
         name(), to_string(Bytes{size()}), to_string(limit));
  }
  std::string content(size(), '\0');
  read(0, std::as_writable_bytes(std::span(content)));
  return content;
}

std::string ByteSource::read_text(Bytes limit) const { return decode_text(read_all(limit)); }

std::shared_ptr<const ByteSource> Folder::open(std::string_view file) const {
  auto source = find(file);
  if (!source) fail("{} is missing from {}. Download or copy it there.", file, name());
  return source;
}

std::shared_ptr<const ByteSource> memory_source(std::string name, std::string content) {
  return std::make_shared<MemorySource>(std::move(name), std::move(content));
}

std::shared_ptr<const Folder> memory_folder(std::string name,
                                            const std::map<std::string, std::string>& files) {
  return std::make_shared<MemoryFolder>(std::move(name), files);
}

}  // namespace caravan

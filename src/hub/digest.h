#pragma once

#include <openssl/types.h>

#include <memory>
#include <span>

#include "base/byte_source.h"
#include "hub/hub.h"
#include "hub/listing.h"

namespace caravan {

/// Checks bytes against a listing: by SHA-256 for a large file, by git's blob hash for the rest.
class ContentCheck {
 public:
  explicit ContentCheck(const RepositoryFile& file);

  void add(std::span<const std::byte> data);
  /// Adds a whole file, which takes a while: reports progress, and ends on an interrupt.
  void add(const ByteSource& source, const PullProgress& progress);

  Bytes size_seen() const { return size_seen_; }
  /// Whether the bytes added were the listed file's. Nothing may be added afterwards.
  bool finish();

 private:
  RepositoryFile file_;
  Bytes size_seen_;
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

}  // namespace caravan

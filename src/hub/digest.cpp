#include "hub/digest.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"
#include "os/interrupt.h"

namespace caravan {

ContentCheck::ContentCheck(const RepositoryFile& file)
    : file_(file), context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  const bool by_git = file.sha256.empty();
  ensure(context_ && EVP_DigestInit(context_.get(), by_git ? EVP_sha1() : EVP_sha256()) == 1,
         "OpenSSL offers SHA-1 and SHA-256");
  if (by_git) {
    const std::string header = fmt::format("blob {}", file.size.count) + '\0';
    EVP_DigestUpdate(context_.get(), header.data(), header.size());
  }
}

void ContentCheck::add(std::span<const std::byte> data) {
  EVP_DigestUpdate(context_.get(), data.data(), data.size());
  size_seen_ += Bytes{data.size()};
}

void ContentCheck::add(const ByteSource& source, const PullProgress& progress) {
  std::vector<std::byte> buffer(kibibytes(256).count);
  for (uint64_t offset = 0; offset < source.size(); offset += buffer.size()) {
    throw_if_interrupted();
    const std::span chunk(buffer.data(), std::min<uint64_t>(buffer.size(), source.size() - offset));
    source.read(offset, chunk);
    add(chunk);
    progress(file_.path, size_seen_, file_.size);
  }
}

bool ContentCheck::finish() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  EVP_DigestFinal_ex(context_.get(), digest.data(), &length);
  std::string hex;
  for (const unsigned char byte : std::span(digest).first(length)) {
    hex += fmt::format("{:02x}", byte);
  }
  return size_seen_ == file_.size && hex == file_.content_hash();
}

}  // namespace caravan

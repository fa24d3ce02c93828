#pragma once

#include <openssl/types.h>

#include <array>
#include <memory>

#include "comm/tcp/key.h"

namespace caravan::tcp {

struct TlsDeleter {
  void operator()(SSL_CTX* context) const;
  void operator()(SSL* session) const;
};

using TlsSession = std::unique_ptr<SSL, TlsDeleter>;

enum class Side { dialer, listener };

bool has_aes_instructions();

/// TLS 1.3 with the cluster's key as an external pre-shared key, and a fresh key exchange for each
/// connection. Without a key it uses a public one, so that there is a single path; that keeps
/// nobody out. Any thread may use it, and it must outlive its sessions.
class Tls {
 public:
  /// A link uses ChaCha20 if either end lacks fast AES.
  explicit Tls(const Key& key, bool fast_aes = has_aes_instructions());
  Tls(const Tls&) = delete;
  Tls& operator=(const Tls&) = delete;

  bool has_key() const { return has_key_; }
  TlsSession new_session(Side side) const;

 private:
  bool has_key_;
  std::array<unsigned char, 32> secret_{};
  std::unique_ptr<SSL_CTX, TlsDeleter> context_;
};

}  // namespace caravan::tcp

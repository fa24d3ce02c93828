#include "comm/tcp/tls.h"

#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <sys/auxv.h>

#include <string_view>

#include "base/error.h"

namespace caravan::tcp {
namespace {

constexpr std::string_view key_identity = "caravan";

const unsigned char* unsigned_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// OpenSSL takes a pre-shared key in the form of a session. Its cipher only names the hash.
SSL_SESSION* key_as_session(SSL* link) {
  const auto* secret =
      static_cast<const unsigned char*>(SSL_CTX_get_app_data(::SSL_get_SSL_CTX(link)));
  constexpr std::array<unsigned char, 2> aes_128_gcm_sha256{0x13, 0x01};
  SSL_SESSION* session = ::SSL_SESSION_new();
  const SSL_CIPHER* cipher = ::SSL_CIPHER_find(link, aes_128_gcm_sha256.data());
  if (session != nullptr && cipher != nullptr &&
      ::SSL_SESSION_set1_master_key(session, secret, SHA256_DIGEST_LENGTH) == 1 &&
      ::SSL_SESSION_set_cipher(session, cipher) == 1 &&
      ::SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) == 1) {
    return session;
  }
  ::SSL_SESSION_free(session);
  return nullptr;
}

int offer_key(SSL* link, const EVP_MD* /*hash*/, const unsigned char** identity, size_t* length,
              SSL_SESSION** session) {
  *identity = unsigned_bytes(key_identity);
  *length = key_identity.size();
  *session = key_as_session(link);
  return *session != nullptr ? 1 : 0;
}

int expect_key(SSL* link, const unsigned char* /*identity*/, size_t /*length*/,
               SSL_SESSION** session) {
  *session = key_as_session(link);
  return *session != nullptr ? 1 : 0;
}

void require_tls(bool works) {
  if (!works) fail("OpenSSL cannot set up TLS 1.3. Check its configuration, and the free memory.");
}

}  // namespace

void TlsDeleter::operator()(SSL_CTX* context) const { ::SSL_CTX_free(context); }
void TlsDeleter::operator()(SSL* session) const { ::SSL_free(session); }

bool has_aes_instructions() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("aes");
#elif defined(__aarch64__)
  return (::getauxval(AT_HWCAP) & HWCAP_AES) != 0;
#else
  return false;
#endif
}

Tls::Tls(const Key& key, bool fast_aes)
    : has_key_(static_cast<bool>(key)), context_(::SSL_CTX_new(::TLS_method())) {
  const std::string labelled = "caravan cluster key " + key.digits();
  require_tls(::SHA256(unsigned_bytes(labelled), labelled.size(), secret_.data()) != nullptr);
  SSL_CTX* context = context_.get();
  require_tls(context != nullptr);
  SSL_CTX_set_app_data(context, secret_.data());
  // A new context starts with whatever the machine's openssl.cnf sets.
  require_tls(SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1 &&
              SSL_CTX_set_max_proto_version(context, TLS1_3_VERSION) == 1);
  ::SSL_CTX_clear_options(
      context, SSL_OP_NO_TLSv1_3 | SSL_OP_ALLOW_NO_DHE_KEX | SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
  const char* ciphers = fast_aes ? "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256"
                                 : "TLS_CHACHA20_POLY1305_SHA256";
  require_tls(::SSL_CTX_set_ciphersuites(context, ciphers) == 1);
  ::SSL_CTX_set_psk_use_session_callback(context, offer_key);
  ::SSL_CTX_set_psk_find_session_callback(context, expect_key);
  ::SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_read_ahead(context, 1);
  ::SSL_CTX_set_default_read_buffer_len(context, 64 << 10);
}

TlsSession Tls::new_session(Side side) const {
  TlsSession session(::SSL_new(context_.get()));
  require_tls(session != nullptr);
  if (side == Side::dialer) {
    // No authority is trusted, so a listener cannot show a certificate in place of the key.
    ::SSL_set_verify(session.get(), SSL_VERIFY_PEER, nullptr);
    ::SSL_set_connect_state(session.get());
  } else {
    ::SSL_set_accept_state(session.get());
  }
  return session;
}

}  // namespace caravan::tcp

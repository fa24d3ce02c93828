#include "comm/tcp/key.h"

#include <fcntl.h>
#include <openssl/rand.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <vector>

#include "base/ascii.h"
#include "base/error.h"
#include "base/utf8.h"
#include "os/files.h"

namespace caravan {
namespace {

constexpr size_t least_key_digits = 32;
constexpr size_t most_key_digits = 1024;

std::string key_setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::vector<std::string> words_outside_comments(const std::string& text) {
  constexpr std::string_view spaces = " \t\r\n";
  std::vector<std::string> words;
  for (size_t start = text.find_first_not_of(spaces); start < text.size();) {
    const bool comment = text[start] == '#';
    const size_t end = std::min(text.find_first_of(comment ? "\r\n" : spaces, start), text.size());
    if (!comment) words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(spaces, end);
  }
  return words;
}

void make_private_parents(const std::string& path) {
  for (size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
    const std::string folder = path.substr(0, end);
    if (::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) fail_to_write(folder);
  }
}

}  // namespace

Key Key::parse(std::string text, const std::string& source) {
  const auto reject = [&source](const std::string& fault) {
    fail("{} {}, but a key is {} to {} hex digits. Copy it again, or make one with `caravan key`.",
         source, fault, least_key_digits, most_key_digits);
  };
  const std::vector<std::string> words = words_outside_comments(decode_text(std::move(text)));
  if (words.size() != 1) reject(words.empty() ? "is empty" : "holds several words or lines");
  Key key;
  key.digits_ = ascii_lower(words[0]);
  if (key.digits_.find_first_not_of("0123456789abcdef") != std::string::npos) {
    reject("holds a character other than 0-9 and a-f");
  }
  if (key.digits_.size() < least_key_digits || key.digits_.size() > most_key_digits) {
    reject(fmt::format("has {} digits", key.digits_.size()));
  }
  return key;
}

Key Key::random() {
  std::array<unsigned char, 32> bytes{};
  if (::RAND_priv_bytes(bytes.data(), bytes.size()) != 1) {
    fail("the system gives no random numbers. Check OpenSSL's configuration.");
  }
  Key key;
  for (const unsigned byte : bytes) key.digits_ += fmt::format("{:02x}", byte);
  return key;
}

std::string default_key_path() {
  const std::string config = key_setting("XDG_CONFIG_HOME");
  if (config.starts_with('/')) return config + "/caravan/key";
  const std::string home = key_setting("HOME");
  return home.empty() ? "" : home + "/.config/caravan/key";
}

Key key_from_environment() {
  const std::string digits = key_setting("CARAVAN_KEY");
  return digits.empty() ? Key() : Key::parse(digits, "CARAVAN_KEY");
}

Key find_key(const std::string& key_file) {
  const auto read = [](const std::string& path) {
    return Key::parse(read_file(path, kibibytes(64)), "the key file " + path);
  };
  if (!key_file.empty()) return read(key_file);
  if (Key key = key_from_environment()) return key;
  const std::string path = default_key_path();
  return ::access(path.c_str(), F_OK) == 0 ? read(path) : Key();
}

bool save_key(const Key& key, const std::string& path) {
  make_private_parents(path);
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file && errno == EEXIST) return false;
  if (!file) fail_to_write(path);
  try {
    const std::string line = key.digits() + "\n";
    write_all(file.number(), std::as_bytes(std::span(line)), path);
    if (::fsync(file.number()) != 0) fail_to_write(path);
  } catch (const Error&) {
    ::unlink(path.c_str());
    throw;
  }
  return true;
}

}  // namespace caravan

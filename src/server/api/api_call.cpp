#include "server/api/api_call.h"

#include <nlohmann/json.hpp>

#include <atomic>
#include <ctime>
#include <random>

#include "base/error.h"
#include "base/mix.h"
#include "base/utf8.h"

namespace caravan {
namespace {

Json parse_body(std::string body) {
  try {
    return parse_json(decode_text(std::move(body)), "the request");
  } catch (const Error& error) {
    // The advice that ends the message is for files.
    const std::string_view message = error.what();
    throw HttpError(400, fmt::format("{}.", message.substr(0, message.rfind(". "))),
                    "invalid_json");
  }
}

}  // namespace

void Gate::lock() {
  std::unique_lock lock(mutex_);
  freed_.wait(lock, [this] { return free_ > 0; });
  --free_;
}

void Gate::unlock() {
  const std::lock_guard lock(mutex_);
  ++free_;
  freed_.notify_one();
}

void ApiCall::read_request(FunctionRef<void(RequestFields&)> prepare) const {
  std::string text = http.read_body();
  const std::lock_guard place(text.size() <= HttpLimits::small_body.count ? gates.small
                                                                          : gates.large);
  const Json body = parse_body(std::move(text));
  RequestFields fields(body);
  prepare(fields);
  if (const std::string unknown = fields.check_rest(); !unknown.empty()) {
    http.add_header("X-Unknown-Fields", unknown);
    http.note = fmt::format("unknown fields: {}; ", unknown);
  }
}

void ApiCall::respond(const Json& body) const { http.respond_json(to_json_text(body)); }

uint64_t random_word() {
  static std::atomic<uint64_t> counter = [] {
    std::random_device device;
    return (uint64_t{device()} << 32) + device();
  }();
  return mix64(++counter);
}

std::string random_id(std::string_view prefix, size_t length) {
  constexpr std::string_view letters =
      "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  std::string id(prefix);
  while (id.size() < prefix.size() + length) id += letters[random_word() % letters.size()];
  return id;
}

int64_t unix_seconds() { return std::time(nullptr); }

}  // namespace caravan

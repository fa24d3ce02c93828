#include "server/api/api_call.h"

#include <nlohmann/json.hpp>

#include <atomic>
#include <ctime>
#include <random>

#include "base/error.h"
#include "base/mix.h"
#include "base/utf8.h"
#include "server/api/unread_fields.h"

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

void ApiCall::read_request(FunctionRef<void(RequestFields&)> prepare) const {
  std::string text = http.read_body();
  const std::lock_guard place(text.size() <= HttpLimits::small_body.count ? memory.small
                                                                          : memory.large);
  const Json body = parse_body(std::move(text));
  RequestFields fields(body);
  prepare(fields);
  if (const std::string unknown = check_unread_fields(fields); !unknown.empty()) {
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

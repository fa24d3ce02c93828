#include "hub/http.h"

// A package may run with an older libcurl than it was built with, which has only the older options.
#define CURL_DISABLE_DEPRECATION
#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <exception>

#include "base/error.h"
#include "base/utf8.h"
#include "hub/spelling.h"
#include "os/interrupt.h"

namespace caravan {
namespace {

constexpr long max_redirects = 10;
constexpr int interrupt_poll_ms = 50;
/// Less than this within the timeout is a stall, so that a trickle cannot hold us for ever.
constexpr Bytes least_progress = kibibytes(1);

/// The first number in `text`, or 0.
template <class Number>
Number first_number(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_of("0123456789"), text.size()));
  Number number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

void wait_at_least(std::string_view seconds, HttpReply& reply) {
  reply.retry_after =
      std::max(reply.retry_after, std::chrono::seconds(first_number<uint32_t>(seconds)));
}

void read_header_line(std::string_view line, HttpReply& reply) {
  if (line.starts_with("HTTP/")) {
    reply = {.status = first_number<int>(line.substr(std::min(line.find(' '), line.size())))};
    return;
  }
  const size_t colon = line.find(':');
  if (colon == std::string_view::npos) return;
  const std::string name = ascii_lower(line.substr(0, colon));
  const std::string_view value = without_outer_space(line.substr(colon + 1));
  if (name == "link") {
    reply.link = value;
  } else if (name == "x-error-code") {
    reply.error_code = value;
  } else if (name == "x-error-message") {
    reply.error_message = value;
  } else if (name == "retry-after" && !has_substring(value, " ")) {  // Seconds, not a date.
    wait_at_least(value, reply);
  } else if (name == "ratelimit" && reply.status == 429) {
    // `"api";r=0;t=55` says that no request remains for 55 seconds.
    const size_t time = value.find("t=", value.find("r=0"));
    if (time != std::string_view::npos) wait_at_least(value.substr(time), reply);
  } else if (name == "content-range" && reply.status == 206) {
    reply.body_offset = {first_number<uint64_t>(value)};
  }
}

#if CURL_AT_LEAST_VERSION(7, 87, 0)
/// A tarball's libcurl knows only where Debian keeps them.
void find_system_certificates(CURL* easy) {
  char* usual = nullptr;
  curl_easy_getinfo(easy, CURLINFO_CAINFO, &usual);
  if (usual == nullptr || ::access(usual, R_OK) == 0) return;
  for (const char* path : {"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (::access(path, R_OK) != 0) continue;
    curl_easy_setopt(easy, CURLOPT_CAINFO, path);
    return;
  }
}
#endif

/// One request while it runs.
class HttpTransfer {
 public:
  HttpTransfer(CURLM* multi, CURL* easy, HttpClient::Receiver receiver)
      : multi_(multi), easy_(easy), receiver_(receiver) {
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, &HttpTransfer::on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, this);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, &HttpTransfer::on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, this);
    curl_multi_add_handle(multi, easy);
  }
  HttpTransfer(const HttpTransfer&) = delete;
  HttpTransfer& operator=(const HttpTransfer&) = delete;
  ~HttpTransfer() { curl_multi_remove_handle(multi_, easy_); }

  /// Returns libcurl's verdict, or CURLE_OPERATION_TIMEDOUT for a stall.
  CURLcode run(HubSeconds timeout) {
    while (true) {
      int count = 0;
      curl_multi_perform(multi_, &count);
      if (receiver_error_) std::rethrow_exception(receiver_error_);
      throw_if_interrupted();
      if (const CURLMsg* done = curl_multi_info_read(multi_, &count)) return done->data.result;
      if (Clock::now() - last_progress_time_ > timeout) return CURLE_OPERATION_TIMEDOUT;
      curl_multi_poll(multi_, nullptr, 0, interrupt_poll_ms, nullptr);
    }
  }

  const HttpReply& reply() const { return reply_; }

 private:
  using Clock = std::chrono::steady_clock;

  static size_t on_header(const char* data, size_t /*one*/, size_t size, void* transfer) {
    read_header_line({data, size}, static_cast<HttpTransfer*>(transfer)->reply_);
    return size;
  }

  static size_t on_body(const char* data, size_t /*one*/, size_t size, void* transfer) {
    return static_cast<HttpTransfer*>(transfer)->take(std::as_bytes(std::span(data, size))) ? size
                                                                                            : 0;
  }

  bool take(std::span<const std::byte> piece) {
    if (!reply_.has_content()) return false;
    try {
      receiver_(reply_.body_offset + received_, piece);
    } catch (...) {  // Exceptions must not pass through libcurl.
      receiver_error_ = std::current_exception();
      return false;
    }
    received_ += Bytes{piece.size()};
    if (received_ >= received_at_last_progress_ + least_progress) {
      received_at_last_progress_ = received_;
      last_progress_time_ = Clock::now();
    }
    return true;
  }

  CURLM* multi_;
  CURL* easy_;
  HttpClient::Receiver receiver_;
  std::exception_ptr receiver_error_;
  HttpReply reply_;
  Bytes received_;
  Bytes received_at_last_progress_;
  Clock::time_point last_progress_time_ = Clock::now();
};

}  // namespace

struct HttpClient::Handles {
  std::array<char, CURL_ERROR_SIZE> error_text{};
  std::unique_ptr<CURL, void (*)(CURL*)> easy{curl_easy_init(), curl_easy_cleanup};
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi{curl_multi_init(), curl_multi_cleanup};
};

HttpClient::HttpClient(const HubSettings& settings)
    : handles_(std::make_unique<Handles>()), timeout_(settings.timeout) {
  ensure(handles_->easy && handles_->multi, "libcurl starts");
  CURL* easy = handles_->easy.get();
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, handles_->error_text.data());
  curl_easy_setopt(easy, CURLOPT_USERAGENT, "caravan");
  curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, static_cast<long>(kibibytes(256).count));
  curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(easy, CURLOPT_MAXREDIRS, max_redirects);
  const bool secure = settings.endpoint.starts_with("https://");
  curl_easy_setopt(easy, CURLOPT_PROTOCOLS, long{CURLPROTO_HTTPS | (secure ? 0 : CURLPROTO_HTTP)});
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);  // Does not wait for a hung name look-up.
  find_system_certificates(easy);
#endif
  if (!settings.certificates.empty()) {
    curl_easy_setopt(easy, CURLOPT_CAINFO, settings.certificates.c_str());
  }
  if (!settings.token.empty()) {
    curl_easy_setopt(easy, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(easy, CURLOPT_XOAUTH2_BEARER, settings.token.c_str());
  }
}

HttpClient::~HttpClient() = default;

HttpReply HttpClient::get(const std::string& url, Bytes start, Receiver receiver) {
  CURL* easy = handles_->easy.get();
  const std::string range = fmt::format("{}-", start.count);
  curl_easy_setopt(easy, CURLOPT_URL, url.c_str());
  curl_easy_setopt(easy, CURLOPT_RANGE, start.count > 0 ? range.c_str() : nullptr);
  handles_->error_text.front() = '\0';

  HttpTransfer transfer(handles_->multi.get(), easy, receiver);
  const CURLcode result = transfer.run(timeout_);
  HttpReply reply = transfer.reply();
  const std::string_view details = handles_->error_text.data();
  if (!details.empty() && result != CURLE_OK) {
    reply.failure = printable(details, CURL_ERROR_SIZE);
  } else if (result == CURLE_OPERATION_TIMEDOUT) {
    reply.failure = fmt::format("the transfer stalled for {} s", timeout_.count());
  } else if (result != CURLE_OK) {
    reply.failure = curl_easy_strerror(result);
  }
  return reply;
}

std::string escape_for_url(std::string_view text, std::string_view kept) {
  constexpr std::string_view plain =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~";
  std::string escaped;
  for (const char letter : text) {
    if (plain.find(letter) != std::string_view::npos ||
        kept.find(letter) != std::string_view::npos) {
      escaped += letter;
    } else {
      escaped += fmt::format("%{:02X}", static_cast<unsigned char>(letter));
    }
  }
  return escaped;
}

std::string next_page_query(std::string_view link) {
  const size_t relation = std::min(link.find("rel=\"next\""), link.find("rel=next"));
  if (relation == std::string_view::npos) return {};
  std::string_view url = link.substr(0, link.rfind('>', relation));
  url.remove_prefix(url.rfind('<') + 1);
  return std::string(url.substr(std::min(url.find('?'), url.size())));
}

}  // namespace caravan

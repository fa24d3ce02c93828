#include "hub/remote.h"

#include <algorithm>
#include <thread>

#include "base/error.h"
#include "base/utf8.h"
#include "os/interrupt.h"

namespace caravan {
namespace {

/// Failures in a row, without a byte gained, after which a request is given up.
constexpr int max_attempts = 4;
/// A second download rules out a damaged part or a flipped bit; a third would prove nothing more.
constexpr int max_downloads_of_a_file = 2;
constexpr int max_listing_pages = 200;
constexpr std::chrono::seconds max_retry_after{30};
/// The first pause as a share of the timeout: 0.5 s by default. Each later one is twice as long.
constexpr double first_pause_share = 0.05;
constexpr HubSeconds max_first_pause{0.5};

void pause_for(HubSeconds duration) {
  const auto end = std::chrono::steady_clock::now() + duration;
  while (std::chrono::steady_clock::now() < end) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    throw_if_interrupted();
  }
}

std::string cause_of_failure(const HttpReply& reply) {
  if (reply.status == 429) return "it is limiting the rate of requests (HTTP 429)";
  if (reply.status >= 400) return fmt::format("it answered HTTP {}", reply.status);
  return reply.failure.empty() ? "the data stopped short" : reply.failure;
}

}  // namespace

/// Counts one request's failures, and waits between them.
class RemoteRepository::Retries {
 public:
  Retries(const HubSettings& settings, std::string subject)
      : settings_(settings), subject_(std::move(subject)) {}

  void note_progress() { failures_ = 0; }

  void wait_or_give_up(const HttpReply& reply) {
    if (++failures_ == max_attempts || reply.retry_after > max_retry_after) {
      fail("cannot get {} from {}: {}. {}; what has arrived is kept.", subject_,
           printable(settings_.endpoint), cause_of_failure(reply), cure(reply));
    }
    const HubSeconds first_pause = std::min(settings_.timeout * first_pause_share, max_first_pause);
    pause_for(std::max<HubSeconds>(reply.retry_after, first_pause * (1 << (failures_ - 1))));
  }

 private:
  std::string cure(const HttpReply& reply) const {
    if (reply.status < 400) return "Check the network and try again";
    const std::string when =
        reply.retry_after.count() > 0 ? fmt::format("in {} s", reply.retry_after.count()) : "later";
    const bool token_would_help = reply.status == 429 && settings_.token.empty();
    return fmt::format("Try again {}{}", when, token_would_help ? ", or set HF_TOKEN" : "");
  }

  const HubSettings& settings_;
  std::string subject_;
  int failures_ = 0;
};

RemoteRepository::RemoteRepository(const HubSettings& settings, HubName name)
    : settings_(settings), name_(std::move(name)), http_(settings) {}

bool RemoteRepository::available() { return try_page(revision_url()).reply.succeeded(); }

std::string RemoteRepository::latest_commit() {
  const std::string url = revision_url();
  return parse_commit(get_page(url).body, url);
}

Listing RemoteRepository::list(const std::string& commit) {
  const std::string url =
      fmt::format("{}/api/models/{}/tree/{}", settings_.endpoint, name_.repository, commit);
  const std::string source = "the listing of " + name_.repository;
  Listing listing;
  Bytes size;
  // Only the query comes from the server, so that no link leads the token to another host.
  std::string query = "?recursive=true";
  for (int page_count = 0; !query.empty(); ++page_count) {
    if (page_count == max_listing_pages || size > max_listing_size) {
      fail("{} goes on past the limit of {} pages or {}. Download the model by other means.",
           source, max_listing_pages, to_string(max_listing_size));
    }
    const Page page = get_page(url + query);
    const Listing files = parse_listing_page(page.body, source);
    listing.insert(listing.end(), files.begin(), files.end());
    size += Bytes{page.body.size()};
    query = next_page_query(page.reply.link);
  }
  return listing;
}

void RemoteRepository::download(const std::string& commit, PartialFile& part,
                                const std::filesystem::path& final_path) {
  const std::string& path = part.listed().path;
  const std::string url = file_url(commit, path);
  const std::string subject = file_subject(path);
  for (int downloads = 0; downloads < max_downloads_of_a_file; ++downloads) {
    Retries retries(settings_, subject);
    Bytes furthest = part.size();
    while (!part.full()) {
      const HttpReply reply = continue_download(url, part);
      if (part.full()) break;
      reject_refusal(reply, subject);
      if (part.size() > furthest) retries.note_progress();
      furthest = std::max(furthest, part.size());
      retries.wait_or_give_up(reply);
    }
    if (part.finish_as(final_path)) return;
  }
  fail(
      "{} arrived damaged {} times: its hash is not the listed {}. Check the proxy or mirror in "
      "between, and try again.",
      subject, max_downloads_of_a_file, part.listed().content_hash());
}

void RemoteRepository::read(const std::string& commit, const std::string& path, Bytes start,
                            std::span<std::byte> out) {
  struct Enough {};
  const std::string url = file_url(commit, path);
  const std::string subject = file_subject(path);
  // A server that ignores the range sends what comes before it too.
  const auto take = [&](Bytes offset, std::span<const std::byte> piece) {
    if (offset > start || offset + Bytes{piece.size()} <= start) return;
    piece = piece.subspan(start.count - offset.count);
    const size_t count = std::min(piece.size(), out.size());
    std::ranges::copy(piece.first(count), out.begin());
    out = out.subspan(count);
    start += {count};
    if (out.empty()) throw Enough();
  };
  try {
    for (Retries retries(settings_, subject); !out.empty();) {
      const HttpReply reply = http_.get(url, start, take);
      reject_refusal(reply, subject);
      retries.wait_or_give_up(reply);
    }
  } catch (const Enough&) {
    return;
  }
}

std::string RemoteRepository::revision_url() const {
  return fmt::format("{}/api/models/{}/revision/{}", settings_.endpoint, name_.repository,
                     escape_for_url(name_.revision));
}

std::string RemoteRepository::file_url(const std::string& commit, const std::string& path) const {
  return fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, name_.repository, commit,
                     escape_for_url(path, "/"));
}

std::string RemoteRepository::file_subject(const std::string& path) const {
  return fmt::format("{} of {}", printable(path, 200), name_.repository);
}

RemoteRepository::Page RemoteRepository::try_page(const std::string& url) {
  Page page;
  page.reply = http_.get(url, {}, [&](Bytes /*offset*/, std::span<const std::byte> piece) {
    page.body.append(reinterpret_cast<const char*>(piece.data()), piece.size());
    if (page.body.size() > max_listing_size.count) {
      fail("{} sends more than the limit of {}. Check HF_ENDPOINT.", printable(url, 200),
           to_string(max_listing_size));
    }
  });
  return page;
}

RemoteRepository::Page RemoteRepository::get_page(const std::string& url) {
  Retries retries(settings_, name_.repository);
  while (true) {
    Page page = try_page(url);
    if (page.reply.succeeded()) return page;
    reject_refusal(page.reply, name_.repository);
    retries.wait_or_give_up(page.reply);
  }
}

HttpReply RemoteRepository::continue_download(const std::string& url, PartialFile& part) {
  const RepositoryFile& file = part.listed();
  HttpReply reply =
      http_.get(url, part.size(), [&](Bytes offset, std::span<const std::byte> piece) {
        if (offset.count == 0) part.clear();  // The server may have ignored the range.
        if (offset != part.size() || offset + Bytes{piece.size()} > file.size) {
          part.clear();
          fail(
              "{} sent bytes of {} that were not asked for, or more than the listed {}. Check the "
              "proxy or mirror in between, and try again.",
              printable(settings_.endpoint), printable(file.path, 200), to_string(file.size));
        }
        part.append(piece);
      });
  if (reply.status == 416) part.clear();
  return reply;
}

void RemoteRepository::reject_refusal(const HttpReply& reply, const std::string& subject) const {
  const int status = reply.status;
  if (status < 400 || status >= 500 || status == 408 || status == 416 || status == 429) return;
  const char* token_advice = settings_.token.empty()
                                 ? "set HF_TOKEN to a token of an account that has access"
                                 : "check that your token is valid and its account has access";
  if (reply.error_code == "GatedRepo") {
    fail("{0} is gated. Accept its terms at {1}/{0}, and {2}.", name_.repository,
         printable(settings_.endpoint), token_advice);
  }
  if (reply.error_code == "RevisionNotFound") {
    fail("{} has no revision \"{}\". Check the address.", name_.repository, name_.revision);
  }
  // Such as that the token has expired, or that the repository was disabled. To one who sent no
  // token, the hub says only that the password is wrong.
  if (!reply.error_message.empty() && status != 404 &&
      (status != 401 || !settings_.token.empty())) {
    fail(
        "{} refuses {} (HTTP {}): \"{}\". Check the spelling; if the model is private or gated, "
        "{}.",
        printable(settings_.endpoint), subject, status, printable(reply.error_message, 300),
        token_advice);
  }
  // To strangers the hub gives the same answer for a private repository as for none.
  fail(
      "{} was not found on this machine or at {} (HTTP {}). Check the spelling; if the model is "
      "private or gated, {}.",
      subject, printable(settings_.endpoint), status, token_advice);
}

}  // namespace caravan

#pragma once

#include <filesystem>
#include <string>

#include "hub/http.h"
#include "hub/hub.h"
#include "hub/listing.h"
#include "hub/partial_file.h"

namespace caravan {

/// A repository on the hub. Passing faults are retried a few times; the rest fail in plain words.
class RemoteRepository {
 public:
  RemoteRepository(const HubSettings& settings, HubName name);

  /// Whether the hub answers at once. For callers that can do without it.
  bool available();
  /// The commit that the name's revision stands for now.
  std::string latest_commit();
  Listing list(const std::string& commit);
  /// Completes `part`, and moves it to `final_path` once its hash is right.
  void download(const std::string& commit, PartialFile& part,
                const std::filesystem::path& final_path);
  /// Fills `out` from a file's bytes at `start`.
  void read(const std::string& commit, const std::string& path, Bytes start,
            std::span<std::byte> out);

 private:
  class Retries;
  struct Page {
    HttpReply reply;
    std::string body;
  };

  std::string revision_url() const;
  std::string file_url(const std::string& commit, const std::string& path) const;
  /// What to call a file in a message.
  std::string file_subject(const std::string& path) const;
  Page try_page(const std::string& url);
  Page get_page(const std::string& url);
  HttpReply continue_download(const std::string& url, PartialFile& part);
  /// Fails if `reply` is a refusal that asking again would not change.
  void reject_refusal(const HttpReply& reply, const std::string& subject) const;

  HubSettings settings_;
  HubName name_;
  HttpClient http_;
};

}  // namespace caravan

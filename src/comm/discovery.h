#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

// Standing workers find each other as `_caravan._tcp` through the machine's Avahi daemon. Anybody
// on the network may announce anything, so only the cluster's key says whom to trust.

namespace caravan {

struct AnnouncedWorker {
  std::string service;  ///< Unique on the network.
  /// Numeric, one for each interface and protocol, the most promising first. A link-local IPv6
  /// address ends in its zone, as in "fe80::1%eth0".
  std::vector<std::string> addresses;
  uint16_t port = 0;
  bool on_this_host = false;

  friend bool operator==(const AnnouncedWorker&, const AnnouncedWorker&) = default;
};

/// Listens for a second and a half, or longer if answers are still coming, and gives each worker
/// once. Some may be stale: a host that lost power stays listed for minutes. Throws
/// `ErrorKind::node_lost`, with the cure, if there is no Avahi.
std::vector<AnnouncedWorker> discover_workers();

/// Merges the sightings of each service, and orders the services by name.
std::vector<AnnouncedWorker> merge_sightings(std::vector<AnnouncedWorker> sightings);

/// Announces a worker while it exists, also after the daemon has started late or again. It has a
/// thread, which sleeps. A worker that listens on loopback only must not make one.
class Announcement {
 public:
  /// Never fails: a worker is of use without it.
  explicit Announcement(uint16_t port);
  ~Announcement();

  /// Why nobody hears it at first, for a note; empty if all is well.
  const std::string& problem() const { return problem_; }

 private:
  class Publisher;
  std::unique_ptr<Publisher> publisher_;
  std::string problem_;
};

}  // namespace caravan

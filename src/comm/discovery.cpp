#include "comm/discovery.h"

#include <avahi-client/client.h>
#include <avahi-client/lookup.h>
#include <avahi-client/publish.h>
#include <avahi-common/error.h>
#include <avahi-common/simple-watch.h>
#include <avahi-common/thread-watch.h>
#include <net/if.h>

#include <algorithm>
#include <cerrno>
#include <tuple>

#include "base/error.h"
#include "os/files.h"
#include "os/interrupt.h"
#include "os/shared_library.h"
#include "os/stopwatch.h"

namespace caravan {
namespace {

constexpr const char* service_type = "_caravan._tcp";
constexpr size_t max_sightings = 1024;

// NOLINTBEGIN(bugprone-macro-parentheses): it declares a member.
#define CARAVAN_AVAHI(name) \
  decltype(avahi_##name)* name = library.find<decltype(avahi_##name)>("avahi_" #name)
// NOLINTEND(bugprone-macro-parentheses)

struct Avahi {
  SharedLibrary library{"libavahi-client.so.3"};
  CARAVAN_AVAHI(address_snprint);
  CARAVAN_AVAHI(client_errno);
  CARAVAN_AVAHI(client_free);
  CARAVAN_AVAHI(client_get_host_name);
  CARAVAN_AVAHI(client_get_state);
  CARAVAN_AVAHI(client_new);
  CARAVAN_AVAHI(entry_group_add_service_strlst);
  CARAVAN_AVAHI(entry_group_commit);
  CARAVAN_AVAHI(entry_group_free);
  CARAVAN_AVAHI(entry_group_get_client);
  CARAVAN_AVAHI(entry_group_new);
  CARAVAN_AVAHI(service_browser_get_client);
  CARAVAN_AVAHI(service_browser_new);
  CARAVAN_AVAHI(service_resolver_free);
  CARAVAN_AVAHI(service_resolver_new);
  CARAVAN_AVAHI(simple_poll_free);
  CARAVAN_AVAHI(simple_poll_get);
  CARAVAN_AVAHI(simple_poll_iterate);
  CARAVAN_AVAHI(simple_poll_new);
  CARAVAN_AVAHI(strerror);
  CARAVAN_AVAHI(threaded_poll_free);
  CARAVAN_AVAHI(threaded_poll_get);
  CARAVAN_AVAHI(threaded_poll_new);
  CARAVAN_AVAHI(threaded_poll_start);
  CARAVAN_AVAHI(threaded_poll_stop);
};

#undef CARAVAN_AVAHI

const Avahi& avahi() {
  static const Avahi functions;
  return functions;
}

// Every home network routes IPv4, and a link-local address holds for one interface only.
int address_order(const std::string& address) {
  if (address.starts_with("127.") || address == "::1") return 3;
  if (address.find('%') != std::string::npos) return 2;
  return address.find(':') == std::string::npos ? 0 : 1;
}

std::string address_text(const AvahiAddress& address, AvahiIfIndex interface) {
  char text[AVAHI_ADDRESS_STR_MAX] = {};
  avahi().address_snprint(text, sizeof text, &address);
  char zone[IF_NAMESIZE] = {};
  const bool needs_zone = std::string_view(text).starts_with("fe80:");
  return needs_zone && ::if_indextoname(interface, zone) ? fmt::format("{}%{}", text, zone) : text;
}

class Browser {
 public:
  std::vector<AnnouncedWorker> listen() {
    const std::unique_ptr<AvahiSimplePoll, void (*)(AvahiSimplePoll*)> poll(
        avahi().simple_poll_new(), avahi().simple_poll_free);
    if (!poll) fail("no descriptor is left");
    int error = 0;
    // It owns the browser and the resolvers.
    const std::unique_ptr<AvahiClient, void (*)(AvahiClient*)> client(
        avahi().client_new(avahi().simple_poll_get(poll.get()), {}, nullptr, nullptr, &error),
        avahi().client_free);
    if (!client) fail("{}", avahi().strerror(error));
    if (!avahi().service_browser_new(client.get(), AVAHI_IF_UNSPEC, AVAHI_PROTO_UNSPEC,
                                     service_type, nullptr, {}, on_service, this)) {
      fail("{}", avahi().strerror(avahi().client_errno(client.get())));
    }
    // Avahi repeats its question after a second, which makes up for one lost packet.
    constexpr double least_seconds = 1.5, most_seconds = 4;
    for (const Stopwatch watch;
         watch.seconds() < (resolving_ > 0 ? most_seconds : least_seconds);) {
      const bool polled = avahi().simple_poll_iterate(poll.get(), 100) == 0 || errno == EINTR;
      throw_if_interrupted();
      if (!polled) fail("{}", last_system_error());
      if (failed_ || avahi().client_get_state(client.get()) == AVAHI_CLIENT_FAILURE) {
        fail("{}", avahi().strerror(avahi().client_errno(client.get())));
      }
    }
    return std::move(sightings_);
  }

 private:
  static void on_service(AvahiServiceBrowser* browser, AvahiIfIndex interface,
                         AvahiProtocol protocol, AvahiBrowserEvent event, const char* name,
                         const char* type, const char* domain, AvahiLookupResultFlags /*flags*/,
                         void* context) {
    auto& self = *static_cast<Browser*>(context);
    if (event == AVAHI_BROWSER_FAILURE) self.failed_ = true;
    if (event != AVAHI_BROWSER_NEW || self.sightings_.size() + self.resolving_ >= max_sightings)
      return;
    if (avahi().service_resolver_new(avahi().service_browser_get_client(browser), interface,
                                     protocol, name, type, domain, protocol, AVAHI_LOOKUP_NO_TXT,
                                     on_address, context)) {
      ++self.resolving_;
    }
  }

  static void on_address(AvahiServiceResolver* resolver, AvahiIfIndex interface,
                         AvahiProtocol /*protocol*/, AvahiResolverEvent event, const char* name,
                         const char* /*type*/, const char* /*domain*/, const char* /*host*/,
                         const AvahiAddress* address, uint16_t port, AvahiStringList* /*text*/,
                         AvahiLookupResultFlags flags, void* context) {
    auto& self = *static_cast<Browser*>(context);
    if (event == AVAHI_RESOLVER_FOUND) {
      self.sightings_.push_back({name,
                                 {address_text(*address, interface)},
                                 port,
                                 (flags & AVAHI_LOOKUP_RESULT_LOCAL) != 0});
    }
    --self.resolving_;
    avahi().service_resolver_free(resolver);
  }

  std::vector<AnnouncedWorker> sightings_;
  size_t resolving_ = 0;
  bool failed_ = false;
};

}  // namespace

std::vector<AnnouncedWorker> discover_workers() {
  try {
    return merge_sightings(Browser().listen());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::bad_input) throw;
    fail_as(ErrorKind::node_lost,
            "cannot look for workers without Avahi ({}). Install and start avahi-daemon, with "
            "libavahi-client3, or name the workers: --workers HOST,HOST.",
            error.what());
  }
}

std::vector<AnnouncedWorker> merge_sightings(std::vector<AnnouncedWorker> sightings) {
  std::ranges::sort(sightings, {}, [](const AnnouncedWorker& sighting) {
    const std::string& address = sighting.addresses.front();
    return std::tuple(sighting.service, address_order(address), address);
  });
  std::vector<AnnouncedWorker> workers;
  for (const AnnouncedWorker& sighting : sightings) {
    if (workers.empty() || workers.back().service != sighting.service)
      workers.push_back({sighting.service, {}, sighting.port});
    AnnouncedWorker& worker = workers.back();
    worker.on_this_host |= sighting.on_this_host;
    for (const std::string& address : sighting.addresses) {
      if (std::ranges::count(worker.addresses, address) == 0) worker.addresses.push_back(address);
    }
  }
  return workers;
}

// Once its thread runs, only Avahi's callbacks touch it.
class Announcement::Publisher {
 public:
  explicit Publisher(uint16_t port)
      : port_(port), poll_(avahi().threaded_poll_new(), avahi().threaded_poll_free) {
    if (!poll_) fail("no descriptor is left");
    if (const int error = connect()) fail("{}", avahi().strerror(error));
    found_daemon_ = avahi().client_get_state(client_) != AVAHI_CLIENT_CONNECTING;
    if (avahi().threaded_poll_start(poll_.get()) != 0) {
      avahi().client_free(client_);
      fail("no thread can be started");
    }
  }
  Publisher(const Publisher&) = delete;
  Publisher& operator=(const Publisher&) = delete;
  ~Publisher() {
    avahi().threaded_poll_stop(poll_.get());
    if (client_ != nullptr) avahi().client_free(client_);
  }

  bool found_daemon() const { return found_daemon_; }

 private:
  int connect() {
    int error = 0;
    client_ = avahi().client_new(avahi().threaded_poll_get(poll_.get()), AVAHI_CLIENT_NO_FAIL,
                                 on_client, this, &error);
    return client_ == nullptr ? error : 0;
  }

  void withdraw() {
    if (group_ != nullptr) avahi().entry_group_free(std::exchange(group_, nullptr));
  }

  void publish(AvahiClient* client) {
    const char* host = avahi().client_get_host_name(client);
    withdraw();
    group_ = avahi().entry_group_new(client, on_group, this);
    if (group_ == nullptr || host == nullptr) return;
    constexpr uint32_t max_collisions = 64;
    for (; collisions_ < max_collisions; ++collisions_) {
      std::string name = fmt::format("{:.48}:{}", host, port_);
      if (collisions_ > 0) name += fmt::format(" #{}", collisions_ + 1);
      const int error = avahi().entry_group_add_service_strlst(
          group_, AVAHI_IF_UNSPEC, AVAHI_PROTO_UNSPEC, {}, name.c_str(), service_type, nullptr,
          nullptr, port_, nullptr);
      if (error == 0) avahi().entry_group_commit(group_);
      if (error != AVAHI_ERR_COLLISION) return;
    }
  }

  static void on_client(AvahiClient* client, AvahiClientState state, void* context) {
    auto& self = *static_cast<Publisher*>(context);
    if (state == AVAHI_CLIENT_S_RUNNING) self.publish(client);
    // The host's name is about to change, and the announcement points to the old one.
    if (state == AVAHI_CLIENT_S_COLLISION || state == AVAHI_CLIENT_S_REGISTERING) self.withdraw();
    if (state == AVAHI_CLIENT_FAILURE && client == self.client_ &&
        avahi().client_errno(client) == AVAHI_ERR_DISCONNECTED) {
      avahi().client_free(client);
      self.client_ = nullptr;
      self.group_ = nullptr;
      self.connect();
    }
  }

  // Boards that were flashed from one image have one host name.
  static void on_group(AvahiEntryGroup* group, AvahiEntryGroupState state, void* context) {
    if (state != AVAHI_ENTRY_GROUP_COLLISION) return;
    auto& self = *static_cast<Publisher*>(context);
    ++self.collisions_;
    self.publish(avahi().entry_group_get_client(group));
  }

  uint16_t port_;
  std::unique_ptr<AvahiThreadedPoll, void (*)(AvahiThreadedPoll*)> poll_;
  AvahiClient* client_ = nullptr;
  AvahiEntryGroup* group_ = nullptr;  ///< The client owns it.
  uint32_t collisions_ = 0;
  bool found_daemon_ = false;
};

Announcement::Announcement(uint16_t port) {
  try {
    publisher_ = std::make_unique<Publisher>(port);
    if (!publisher_->found_daemon()) fail("Daemon not running");
  } catch (const Error& error) {
    problem_ = fmt::format(
        "`--workers auto` will not find this worker without Avahi ({}). Install and start "
        "avahi-daemon, with libavahi-client3, or give its address.",
        error.what());
  }
}

Announcement::~Announcement() = default;

}  // namespace caravan

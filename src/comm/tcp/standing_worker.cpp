#include "comm/tcp/standing_worker.h"

#include <algorithm>

#include "base/utf8.h"
#include "comm/tcp/reception.h"
#include "comm/tcp/socket.h"
#include "os/interrupt.h"

namespace caravan {
namespace {

tcp::Farewell serve_to_the_end(const ServeJob& serve, Membership& job) {
  try {
    serve(job);
    return {ErrorKind::node_lost, "it has left the job."};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::interrupted) return {error.kind(), error.what()};
    return {ErrorKind::node_lost, "the worker was stopped."};
  } catch (const std::bad_alloc&) {
    return {ErrorKind::does_not_fit, "out of memory. Free some, or use a smaller model."};
  } catch (const std::exception& error) {
    return {ErrorKind::internal, fmt::format("a bug in Caravan: {}", error.what())};
  }
}

}  // namespace

bool names_loopback(const std::string& host) {
  try {
    const tcp::Patience patience(std::chrono::seconds(10));
    return std::ranges::all_of(tcp::resolve({host}, patience), tcp::is_loopback);
  } catch (const tcp::LinkFailure& failure) {
    fail("cannot listen on {}: {}. Give --host an address of this machine.", printable(host),
         failure.what());
  }
}

StandingWorker::StandingWorker(const Endpoint& endpoint, Key key)
    : key_(std::move(key)),
      listener_(tcp::listen_on(endpoint)),
      address_(tcp::own_address(listener_.number())) {}

bool StandingWorker::on_loopback_only() const { return tcp::is_loopback(address_); }

void StandingWorker::run(const ServeJob& serve, const Log& log) {
  const tcp::Tls tls(key_);
  tcp::Reception reception(listener_.number(), tls, log);
  while (!stopped_ && interrupting_signal() == 0) {
    const std::shared_ptr<tcp::WorkerJob> job = reception.next_job(tcp::signal_period);
    if (!job) continue;
    log(fmt::format("job from {} began", job->coordinator()));
    job->leave(serve_to_the_end(serve, *job));
    log(fmt::format("job from {} ended: {}", job->coordinator(), *job->ending()));
  }
}

}  // namespace caravan

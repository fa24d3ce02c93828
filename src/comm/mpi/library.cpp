#include "comm/mpi/library.h"

#include <sched.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "os/shared_library.h"

namespace caravan {
namespace {

// Ends the process unless it is destroyed in time.
class Watchdog {
 public:
  Watchdog(std::chrono::seconds patience, int status, const char* last_words)
      : thread_([=](const std::stop_token& stop) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any().wait_for(lock, stop, patience, [] { return false; });
          if (stop.stop_requested()) return;
          std::fputs(last_words, stderr);
          ::_exit(status);
        }) {}

 private:
  std::jthread thread_;
};

struct RankPlace {
  std::array<char, 72> host{};
  cpu_set_t cpus{};
};

RankPlace own_place() {
  RankPlace place;
  ::gethostname(place.host.data(), place.host.size() - 1);
  ::sched_getaffinity(0, sizeof place.cpus, &place.cpus);
  return place;
}

SharedLibrary open_plugin(const std::string& mpi) {
  const std::string file = fmt::format("caravan-mpi-{}.so", mpi);
  const std::string folder = program_folder();
  for (const std::string& path : {folder + "/" + file, folder + "/../lib/caravan/" + file}) {
    if (::access(path.c_str(), F_OK) == 0) return SharedLibrary(path);
  }
  fail("{} is neither in {} nor in ../lib/caravan from there", file, folder);
}

const CaravanMpi& load_plugin(const Launcher& launcher) {
  if (launcher.mpi.empty()) {
    fail(
        "{} started {} processes without MPI. Add --mpi=pmix for Open MPI or --mpi=pmi2 for MPICH; "
        "or, for separate runs, set CARAVAN_MPI=off.",
        launcher.name, launcher.size.value_or(0));
  }
  try {
    const CaravanMpi& calls =
        *open_plugin(launcher.mpi).find<decltype(caravan_mpi)>("caravan_mpi")();
    if (calls.version != caravan_mpi_version) fail("the plug-in is from another version");
    return calls;
  } catch (const Error& error) {
    fail(
        "{} started this program, but its MPI plug-in is missing on {}: {}. Install lib{}-dev and "
        "build again, or use `caravan worker` and --workers.",
        launcher.name, own_place().host.data(), error.what(), launcher.mpi);
  }
}

}  // namespace

MpiLibrary::MpiLibrary(const Launcher& launcher) : calls_(load_plugin(launcher)) {
  const Watchdog watchdog(
      std::chrono::seconds(120), 4,
      "caravan: MPI has not linked all ranks after 120 s. Check that every host "
      "has this program and can reach the others.\n");
  int rank = 0, size = 0;
  if (const int code = calls_.start(&rank, &size))
    fail("MPI did not start with support for threads: {}.", calls_.describe(code));
  const auto count = static_cast<uint32_t>(size);
  if (count != launcher.size.value_or(count)) {
    fail(
        "{} started {} processes, but {} links {} of them. Use the launcher of that MPI, or choose "
        "the other with CARAVAN_MPI.",
        launcher.name, *launcher.size, launcher.mpi, count);
  }
  if (count > max_mpi_ranks) {
    fail("there are {} ranks; the limit is {}. Start one for each host, since each uses its cores.",
         count, max_mpi_ranks);
  }
  rank_ = rank_at(rank);
  meet_ranks(count);
}

void MpiLibrary::meet_ranks(uint32_t count) {
  const RankPlace own = own_place();
  std::vector<RankPlace> places(count);
  check(calls_.gather(&own, sizeof own, places.data()));
  for (RankPlace& place : places) {
    names_.push_back(fmt::format("rank {} ({})", names_.size(), place.host.data()));
    CPU_AND(&place.cpus, &place.cpus, &own.cpus);
    if (place.host == own.host && CPU_COUNT(&place.cpus) > 0) ++ranks_on_own_cores_;
  }
  if (ranks_on_own_cores_ == 0) ranks_on_own_cores_ = 1;
}

void MpiLibrary::check(int code) const {
  if (code != 0) fail_as(ErrorKind::node_lost, "MPI says: {}", calls_.describe(code));
}

void MpiLibrary::finish(int status) const {
  const Watchdog watchdog(std::chrono::seconds(15), status, "");
  calls_.finish();
}

void MpiLibrary::abort(int status) const {
  const Watchdog watchdog(std::chrono::seconds(5), status, "");
  calls_.abort(status);
  ::_exit(status);
}

}  // namespace caravan

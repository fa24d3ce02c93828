#pragma once

#include <string>
#include <vector>

#include "base/units.h"
#include "comm/mpi/launcher.h"
#include "comm/mpi/plugin_abi.h"

namespace caravan {

inline constexpr uint32_t max_mpi_ranks = 256;

/// A started MPI. A process can make only one, and must end it on the thread that made it. MPI's
/// start and end know no deadline, so one that hangs ends the process.
class MpiLibrary {
 public:
  /// Loads the launcher's plug-in, and joins the other ranks. Fails unless they are all there.
  explicit MpiLibrary(const Launcher& launcher);

  Rank rank() const { return rank_; }
  /// Of all ranks, as in "rank 1 (host)".
  const std::vector<std::string>& names() const { return names_; }
  /// The ranks that may run on this one's cores, itself included.
  uint32_t ranks_on_own_cores() const { return ranks_on_own_cores_; }

  const CaravanMpi& calls() const { return calls_; }
  /// Throws MPI's words unless `code` is 0.
  void check(int code) const;

  /// Once no message is on its way. `status` is the process's if that takes too long.
  void finish(int status) const;
  /// Has the launcher end all ranks.
  [[noreturn]] void abort(int status) const;

 private:
  void meet_ranks(uint32_t count);

  const CaravanMpi& calls_;
  Rank rank_{};
  std::vector<std::string> names_;
  uint32_t ranks_on_own_cores_ = 0;
};

}  // namespace caravan

#pragma once

#include <memory>

#include "base/function_ref.h"
#include "cli/commands.h"
#include "cli/flags/job_flags.h"

// The program under an MPI launcher. Rank 0 runs the command as if it were alone. The other ranks
// print nothing and run no command: they wait to be its nodes, and exit with its status. MPI
// belongs to the whole process, and so does this state. Without a launcher there is one rank.

namespace caravan {

/// Before anything else. Fails if a launcher started this process and its MPI cannot link them all.
void join_ranks();
/// After everything else. Returns the exit status, or ends the whole launch if a rank is lost.
int leave_ranks(int status);

uint32_t rank_count();
bool is_worker_rank();

/// Checks a job's settings against two or more ranks, and fills in the defaults that depend on
/// them. Each rank reads its own command line, which a launcher may vary.
void settle_ranks(JobOptions& job, const Flags& flags);

/// On rank 0, once.
std::unique_ptr<Cluster> cluster_of_ranks(const LaunchOptions& launch);
/// The whole work of a worker rank. It ends by an exception, which belongs to `report_to_leader`.
[[noreturn]] void serve_as_rank(FunctionRef<Action()> parse_arguments);
void report_to_leader(const Error& failure);

}  // namespace caravan

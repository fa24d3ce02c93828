#pragma once

#include "cli/flags/job_flags.h"

namespace caravan {

/// The flags of `add_device_flags`, `--tensor-parallel-size` and `-ngl`.
void add_gpu_flags(Flags& flags, JobOptions& job);

/// Gives each chosen GPU a local node, after this process. Returns false if there is none.
bool settle_gpus(JobOptions& job, const Flags& flags);

}  // namespace caravan

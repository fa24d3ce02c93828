#include "comm/mpi/launcher.h"

#include <charconv>
#include <cstring>

#include "base/ascii.h"
#include "base/error.h"
#include "base/utf8.h"

namespace caravan {
namespace {

struct LauncherSigns {
  const char* name;
  const char* mpi;
  const char* sign;  ///< The variable that shows it.
  const char* rank;
  const char* size;
  const char* rank_on_host;
};

// The first match wins: inside a Slurm job, mpirun's processes have Slurm's variables too. A batch
// script has SLURM_NTASKS though it is alone, so only a step's count tells of srun.
constexpr LauncherSigns launcher_signs[] = {
    {"Open MPI's mpirun", "openmpi", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"MPICH's mpirun", "mpich", "MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
    {"a PMI launcher", "mpich", "PMI_RANK", "PMI_RANK", "PMI_SIZE", "SLURM_LOCALID"},
    {"a PMIx launcher", "openmpi", "PMIX_RANK", "PMIX_RANK", "SLURM_STEP_NUM_TASKS",
     "SLURM_LOCALID"},
    {"srun", "", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
};

std::optional<uint32_t> count_in(const char* text) {
  uint32_t count = 0;
  if (text == nullptr || std::from_chars(text, text + std::strlen(text), count).ec != std::errc())
    return std::nullopt;
  return count;
}

std::string chosen_mpi(const char* setting) {
  std::string choice = ascii_lower(setting == nullptr ? "" : setting);
  if (!choice.empty() && choice != "off" && choice != "openmpi" && choice != "mpich") {
    fail_as(ErrorKind::usage, "CARAVAN_MPI is \"{}\", but takes openmpi, mpich or off.",
            printable(setting));
  }
  return choice;
}

}  // namespace

std::optional<Launcher> find_launcher(ReadVariable variable) {
  for (const LauncherSigns& signs : launcher_signs) {
    if (variable(signs.sign) == nullptr) continue;
    const std::optional<uint32_t> size = count_in(variable(signs.size));
    const std::string choice = chosen_mpi(variable("CARAVAN_MPI"));
    if (size == 1 || choice == "off") return std::nullopt;
    const uint32_t rank = count_in(variable(signs.rank)).value_or(0);
    return Launcher{signs.name, choice.empty() ? signs.mpi : choice, rank, size,
                    count_in(variable(signs.rank_on_host)).value_or(rank) == 0};
  }
  return std::nullopt;
}

}  // namespace caravan

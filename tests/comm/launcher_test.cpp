#include "comm/mpi/launcher.h"

#include <gtest/gtest.h>

#include <map>

#include "base/error.h"

namespace caravan {
namespace {

std::optional<Launcher> launcher_in(const std::map<std::string, const char*>& variables) {
  return find_launcher(
      [&](const char* name) { return variables.contains(name) ? variables.at(name) : nullptr; });
}

TEST(Launcher, ABatchScriptOrASingleRankIsAlone) {
  EXPECT_FALSE(launcher_in({}));
  EXPECT_FALSE(launcher_in({{"SLURM_NTASKS", "4"}, {"SLURM_PROCID", "0"}}));
  EXPECT_FALSE(launcher_in({{"OMPI_COMM_WORLD_SIZE", "1"}, {"SLURM_STEP_NUM_TASKS", "4"}}));
  EXPECT_FALSE(launcher_in({{"SLURM_STEP_NUM_TASKS", "4"}, {"CARAVAN_MPI", "OFF"}}));
}

TEST(Launcher, MpirunInsideASlurmJobCountsItsOwnRanks) {
  const auto launcher = launcher_in({{"OMPI_COMM_WORLD_SIZE", "6"},
                                     {"OMPI_COMM_WORLD_RANK", "3"},
                                     {"OMPI_COMM_WORLD_LOCAL_RANK", "0"},
                                     {"PMIX_RANK", "3"},
                                     {"SLURM_STEP_NUM_TASKS", "2"}});
  ASSERT_TRUE(launcher);
  EXPECT_EQ(launcher->mpi, "openmpi");
  EXPECT_EQ(launcher->size, 6);
  EXPECT_EQ(launcher->rank, 3);
  EXPECT_TRUE(launcher->first_on_host);
}

TEST(Launcher, SrunIsKnownByItsProcessManager) {
  EXPECT_EQ(launcher_in({{"SLURM_STEP_NUM_TASKS", "2"}, {"PMIX_RANK", "1"}})->mpi, "openmpi");
  EXPECT_EQ(launcher_in({{"PMI_SIZE", "2"}, {"PMI_RANK", "1"}})->mpi, "mpich");
  EXPECT_EQ(launcher_in({{"SLURM_STEP_NUM_TASKS", "2"}})->mpi, "");
}

TEST(Launcher, TheUserMayChooseTheMpi) {
  EXPECT_EQ(launcher_in({{"PMIX_RANK", "1"}, {"CARAVAN_MPI", "mpich"}})->mpi, "mpich");
  EXPECT_THROW(launcher_in({{"PMIX_RANK", "1"}, {"CARAVAN_MPI", "../lam"}}), Error);
}

}  // namespace
}  // namespace caravan

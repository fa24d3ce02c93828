#include <gtest/gtest.h>

#include "os/resources.h"
#include "support/scratch_folder.h"

namespace caravan {
namespace {

TEST(Throttling, ThePiFirmwaresPresentBitsCountAndItsPastOnesDoNot) {
  const ScratchFolder root;
  EXPECT_EQ(processor_throttling(root.path()), "");
  for (const auto& [bits, words] : {std::pair("50000\n", ""),
                                    {"50005\n", "its supply voltage is too low"},
                                    {"e0008\n", "it is too hot"}}) {
    root.write("sys/devices/platform/soc/soc:firmware/get_throttled", bits);
    EXPECT_EQ(processor_throttling(root.path()), words);
  }
}

TEST(Throttling, ACappedClockIsNamed) {
  const ScratchFolder root;
  const std::string cpufreq = "sys/devices/system/cpu/cpu0/cpufreq/";
  root.write(cpufreq + "cpuinfo_max_freq", "2400000\n");
  root.write(cpufreq + "scaling_max_freq", "2400000\n");
  EXPECT_EQ(processor_throttling(root.path()), "");
  root.write(cpufreq + "scaling_max_freq", "1500000\n");
  EXPECT_EQ(processor_throttling(root.path()), "its clock is capped at 1500 of 2400 MHz");
}

}  // namespace
}  // namespace caravan

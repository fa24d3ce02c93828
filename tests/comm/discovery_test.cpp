#include "comm/discovery.h"

#include <gtest/gtest.h>

namespace caravan {
namespace {

TEST(Discovery, AWorkerSeenOnManyInterfacesCountsOnceWithItsBestAddressFirst) {
  const std::vector<AnnouncedWorker> expected{
      {"a:9990", {"10.0.0.1", "fd00::1", "fe80::1%eth0", "127.0.0.1"}, 9990, true},
      {"b:9990", {"10.0.0.2"}, 9990, false}};
  EXPECT_EQ(merge_sightings({{"b:9990", {"10.0.0.2"}, 9990},
                             {"a:9990", {"127.0.0.1"}, 9990, true},
                             {"a:9990", {"fe80::1%eth0"}, 9990},
                             {"b:9990", {"10.0.0.2"}, 9990},
                             {"a:9990", {"fd00::1"}, 9990},
                             {"a:9990", {"10.0.0.1"}, 9990}}),
            expected);
}

}  // namespace
}  // namespace caravan

#include "node/survey.h"

#include <gtest/gtest.h>

#include "node/link_probe.h"
#include "node/own_resources.h"
#include "node/scripted_link.h"
#include "support/expect_error.h"

namespace caravan {
namespace {

TEST(Survey, F15ARankOfAnotherVersionIsNamed) {
  ScriptedLink link(Rank::coordinator, OwnResources{.resources = {.version = "9.9.9"}});
  const NodeOptions own{.given_resources = NodeResources{.version = "1.2.3"}};
  EXPECT_TRUE(fails_with([&] { survey_nodes(link, own); }, {"pi runs Caravan 9.9.9", "1.2.3"}));
}

TEST(LinkProbe, FindsTheLatencyRateAndBurstOfAShapedLink) {
  const Link link =
      fit_link([](uint32_t bytes) { return 1e-4 + std::max(bytes - 1600.0, 0.0) / 12.5e6; });
  EXPECT_DOUBLE_EQ(link.latency_s, 1e-4);
  EXPECT_NEAR(link.bytes_per_s, 12.5e6, 1);
  EXPECT_NEAR(link.burst_bytes, 1600, 1);
}

TEST(LinkProbe, DelaysToTheShorterMessageMakeNoSlowLinkFast) {
  constexpr double rate = 1.25e6;
  for (int delay_ms = 0; delay_ms < 40; ++delay_ms) {
    const Link link = fit_link(
        [&](uint32_t bytes) { return bytes / rate + (bytes == 8192 ? 1e-3 * delay_ms : 0); });
    EXPECT_LT(link.bytes_per_s, 2.1 * rate) << delay_ms;
  }
}

}  // namespace
}  // namespace caravan

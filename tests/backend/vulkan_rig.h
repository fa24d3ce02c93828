#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <map>

#include "backend/test_model.h"
#include "backend/vulkan/vulkan_backend.h"

namespace caravan {

/// Runs on the software renderer, under the validation layer, and fails if that says anything.
/// Commands between two barriers run in reverse.
class OnLavapipe : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  VulkanOptions options;
};

/// Some more tokens of a sequence.
struct Feed {
  uint32_t sequence;
  uint32_t count;
  uint32_t outputs = 1;  ///< The last so many.
};
using Script = std::vector<std::vector<Feed>>;

/// Makes Steps whose sequences have their pages interleaved, in falling order.
class StepMaker {
 public:
  StepMaker(const Program& program, const Capacity& capacity)
      : pools_(program.windows.size()), capacity_(capacity) {}

  Step next(std::span<const Feed> feeds);
  uint32_t page_of(uint32_t sequence, uint32_t index) const {
    return (capacity_.table_length() - 1 - index) * capacity_.sequences + sequence;
  }

 private:
  size_t pools_;
  Capacity capacity_;
  std::map<uint32_t, uint32_t> lengths_;
};

/// One node that holds everything.
Assignment whole_assignment(const TestModel& model, const Capacity& capacity);
std::unique_ptr<Backend> reference_backend(const Assignment& assignment);

/// Fills the node's input with values that the Step's tokens decide.
void embed_randomly(Backend& backend, const Assignment& assignment, const Step& step);
/// Allocates nothing of its own. The node must have no peers.
void run_alone(Backend& backend, const Assignment& assignment, const Step& step);

using Rows = std::vector<std::vector<float>>;
/// Each output's logits, and then its hidden state.
Rows results_of(const Backend& backend, const Assignment& assignment, const Step& step);

using MakeBackend = std::function<std::unique_ptr<Backend>(const Assignment&)>;
MakeBackend on_vulkan(const VulkanOptions& options);

/// Those of all Steps, from a tensor group of these nodes, each on a thread.
Rows run_script(const TestModel& model, const Capacity& capacity, const Script& script,
                const std::vector<MakeBackend>& nodes);

/// Whether each value is within `tolerance` times its expected row's root mean square.
testing::AssertionResult rows_agree(const Rows& found, const Rows& expected, double tolerance);

}  // namespace caravan

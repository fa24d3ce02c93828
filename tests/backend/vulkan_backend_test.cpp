// What the Vulkan backend does besides arithmetic.

#include <filesystem>

#include "backend/vulkan_rig.h"
#include "engine/allocations.h"
#include "os/files.h"
#include "support/expect_error.h"
#include "support/scratch_folder.h"

namespace caravan {
namespace {

const TestTraits int8_traits{.type = WeightType::q8_0, .int8 = true};

bool is_loaded(std::string_view library) {
  return read_file("/proc/self/maps", mebibytes(16)).find(library) != std::string::npos;
}

class VulkanNode : public OnLavapipe {
 protected:
  void start(const TestTraits& traits, const Capacity& capacity = roomy(CacheType::f32)) {
    model.emplace(model_with(traits));
    assignment = whole_assignment(*model, capacity);
    steps.emplace(*model->program, assignment.capacity);
    backend = make_vulkan_backend(assignment, options);
    model->load_into(*backend, assignment);
  }

  Rows run(const Step& step) {
    embed_randomly(*backend, assignment, step);
    run_alone(*backend, assignment, step);
    return results_of(*backend, assignment, step);
  }
  Rows feed(Feed one) { return run(steps->next({&one, 1})); }

  void TearDown() override {
    backend.reset();
    OnLavapipe::TearDown();
  }

  std::optional<TestModel> model;
  Assignment assignment;
  std::optional<StepMaker> steps;
  std::unique_ptr<Backend> backend;
};

TEST_F(VulkanNode, DecodingReplaysOneSubmissionThatReadsEachByteOnce) {
  start(int8_traits);
  EXPECT_TRUE(is_loaded("khronos_validation"));
  feed({0, 140});
  constexpr uint64_t tokens = 5;
  for (uint64_t i = 0; i < tokens; ++i) feed({0, 1});

  const DeviceCounts counts = backend->counts(true);
  EXPECT_EQ(counts.steps, tokens);
  EXPECT_EQ(counts.submissions, tokens);
  EXPECT_EQ(counts.recordings, 1);
  // As docs/gpu-kernels.md lists them: for two layers, and once for each token.
  EXPECT_EQ(counts.dispatches, tokens * (2 * 12 + 5));
  EXPECT_EQ(counts.barriers, tokens * (2 * 9 + 5));
  const uint64_t weights = 2 * 96 * (2 * 192 + 2 * 64 + 3 * 160) + 96 * round_up(101U, 32);
  const uint64_t positions = 141 + 142 + 143 + 144 + 145;
  EXPECT_EQ(counts.bytes_read, tokens * weights / 32 * 34 + positions * 2 * (2 * 64) * 4);
}

TEST_F(VulkanNode, OnlyLongStepsAreCut) {
  options.submission_products = 1;
  start(int8_traits);
  feed({0, 40});
  feed({0, 1});
  EXPECT_EQ(backend->counts(false).submissions, 2 * 7 + 1) << "one for each product and attention";
  EXPECT_EQ(backend->counts(true).submissions, 1);
}

TEST_F(VulkanNode, LongDispatchesAreDividedAndGiveTheSameBits) {
  start(int8_traits);
  const Step step = steps->next(std::array{Feed{0, 70, 8}});
  const Rows expected = run(step);
  const uint64_t whole = backend->counts(false).dispatches;
  // The first layer's attention has 3.4 million multiply-adds, and gate with up 2.2 million.
  options.submission_products = options.dispatch_products = 1'000'000;
  start(int8_traits);
  for (int again = 0; again < 2; ++again) EXPECT_TRUE(rows_agree(run(step), expected, 0));
  EXPECT_GE(backend->counts(false).dispatches / 2, whole + 3 + 2);
}

TEST_F(VulkanNode, StepsAllocateNothing) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "a sanitizer counts the driver's own malloc too";
#endif
  ::unsetenv("VK_INSTANCE_LAYERS");  // The layer allocates.
  start(int8_traits);
  // Lavapipe finishes compiling a kernel at its first use.
  for (const uint32_t count : {140, 3, 1}) feed({0, count});
  for (const uint32_t count : {33, 1, 2, 5, 1, 9, 4, 6, 7, 8, 1}) {
    const Step step = steps->next(std::array{Feed{1, count}});
    embed_randomly(*backend, assignment, step);
    const uint64_t before = allocation_count();
    run_alone(*backend, assignment, step);
    EXPECT_EQ(allocation_count(), before) << count << " tokens";
  }
}

TEST_F(VulkanNode, PagesAreCopiedAndSwapped) {
  start(int8_traits);
  feed({0, 40});
  const Step original = steps->next(std::array{Feed{0, 1}});
  const Rows expected = run(original);

  Step moved = original;
  moved.page_tables = {steps->page_of(1, 0), steps->page_of(1, 1)};
  EXPECT_FALSE(rows_agree(run(moved), expected, 0.01));
  PageStore& pages = backend->pages();
  pages.copy_page(0, original.page_tables[0], moved.page_tables[0]);
  std::vector<std::byte> page;
  pages.read_page(0, original.page_tables[1], [&](std::span<const std::byte> part) {
    page.insert(page.end(), part.begin(), part.end());
  });
  EXPECT_EQ(page.size(), pages.page_bytes(0).count);
  EXPECT_EQ(page.size(), 2 * 2 * (2 * 32 * 32 * 4)) << "two layers of two heads";
  size_t written = 0;
  pages.write_page(0, moved.page_tables[1], [&](std::span<std::byte> part) {
    std::copy_n(&page.at(written), part.size(), part.begin());
    written += part.size();
  });
  EXPECT_TRUE(rows_agree(run(moved), expected, 0));
}

TEST_F(VulkanNode, WeightsComeBackAsTheProcessorPacksThem) {
  start({.type = WeightType::q8_0, .int8 = true, .biases = true, .experts = 4},
        {32, 1, 1, 1, CacheType::f32});
  const std::unique_ptr<Backend> processor = reference_backend(assignment);
  model->load_into(*processor, assignment);
  for (uint32_t id = 0; id < model->stored.size(); ++id) {
    for (const Piece& piece : pieces_of(assignment, WeightId{id})) {
      const Weight& weight = model->program->weights[id];
      std::vector<std::byte> expected(held_block_bytes(weight) * piece.blocks.size());
      std::vector<std::byte> found = expected;
      processor->weights()->read_packed(piece, expected.data());
      backend->weights()->read_packed(piece, found.data());
      ASSERT_TRUE(found == expected) << weight.name;
    }
  }
}

TEST_F(VulkanNode, ANanInTheValuesReachesTheLogitsThroughAnyCache) {
  for (const CacheType cache : {CacheType::f16, CacheType::q8, CacheType::fp8}) {
    start({.type = WeightType::q8_0, .int8 = true, .heads = 6, .kv_heads = 1, .head_size = 48},
          {32, 1, 1, 1, cache});
    const auto& weights = model->program->weights;
    const size_t id =
        std::ranges::find(weights, "blk.0.attn_v.weight", &Weight::name) - weights.begin();
    model->stored.at(id)[1] = std::byte{0x7E};  // The first block's scale.
    model->load_into(*backend, assignment);
    EXPECT_FALSE(backend->digest(feed({0, 1})[0], 0, false).finite) << static_cast<int>(cache);
  }
}

TEST_F(VulkanNode, ADamagedPipelineCacheIsReplaced) {
  const ScratchFolder folder;
  options.cache_folder = folder.path_of("pipelines");
  assignment = whole_assignment(model_with({}), {32, 1, 1, 1, CacheType::f32});
  make_vulkan_backend(assignment, options);
  const std::filesystem::path file = *std::filesystem::directory_iterator(options.cache_folder);
  const std::string saved = read_file(file, mebibytes(64));
  std::string damaged = saved;
  damaged.back() ^= 1;
  folder.write("pipelines" / file.filename(), damaged);
  make_vulkan_backend(assignment, options);
  EXPECT_NE(read_file(file, mebibytes(64)), damaged);

  options.cache_folder = file / "below a file";
  EXPECT_NO_THROW(make_vulkan_backend(assignment, options));
}

TEST_F(VulkanNode, SaysWhatItCannotDo) {
  EXPECT_TRUE(fails_with([&] { start({.head_size = 6, .rotated = 6}); }, {"GPUs cannot run", "6"}));
  options.largest_buffer = kibibytes(64);
  EXPECT_TRUE(fails_with([&] { start({}); }, {"64.0 KiB", "smaller batches"}));
  options.device = 99;
  EXPECT_TRUE(fails_with([&] { start({}); }, {"vulkan:99", "--device list"}));
}

TEST_F(VulkanNode, IsListedAndMeasuresItsBandwidth) {
  const VulkanDevice device = list_vulkan_devices().devices.at(options.device);
  EXPECT_EQ(device.obstacle, "");
  EXPECT_GE(device.limits.largest_buffer, BufferLimits{}.largest_buffer);
  EXPECT_LE(device.free_memory, device.total_memory);
  if (device.vendor == "Mesa") {
    EXPECT_TRUE(is_loaded("libvulkan_lvp")) << "drivers stay loaded";
  }

  EXPECT_GT(measure_vulkan_device(options).bytes_read, 0);
}

}  // namespace
}  // namespace caravan

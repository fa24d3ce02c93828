#include "backend/vulkan_rig.h"

#include <condition_variable>
#include <future>

#include "backend/cpu/cpu_backend.h"
#include "os/shared_library.h"
#include "program/pipeline.h"
#include "support/random_weights.h"

namespace caravan {
namespace {

// All that the nodes of a tensor group have posted.
struct Board {
  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::pair<size_t, size_t>, std::vector<std::byte>> posts;  // By node and number.
};

class BoardExchange final : public Exchange {
 public:
  BoardExchange(Board& board, const Assignment& assignment)
      : board_(board), assignment_(assignment) {}

  Ticket post(AxisId axis, Stripe stripe, std::byte* data, size_t block_bytes) override {
    posts_.push_back({axis, stripe, data, block_bytes});
    const size_t own = index_of(assignment_.rank);
    const std::span<std::byte> share = share_of(own, posts_.back());
    const std::lock_guard lock(board_.mutex);
    board_.posts[{own, posts_.size() - 1}].assign(share.begin(), share.end());
    board_.changed.notify_all();
    return Ticket{posts_.size()};
  }

  void wait(Ticket ticket, FunctionRef<void()> /*meanwhile*/) override {
    std::unique_lock lock(board_.mutex);
    for (; received_ < static_cast<size_t>(ticket); ++received_) {
      for (size_t node = 0; node < assignment_.cut.working.size(); ++node) {
        const std::pair key(node, received_);
        ensure(board_.changed.wait_for(lock, std::chrono::minutes(5),
                                       [&] { return board_.posts.contains(key); }),
               "a peer posts");
        const std::span<std::byte> share = share_of(node, posts_[received_]);
        ensure(share.size() == board_.posts[key].size(), "all nodes post alike");
        std::ranges::copy(board_.posts[key], share.begin());
      }
    }
  }

  bool done(Ticket /*ticket*/) override { return false; }
  void advance() override {}

 private:
  struct Post {
    AxisId axis;
    Stripe stripe;
    std::byte* data;
    size_t block_bytes;
  };

  std::span<std::byte> share_of(size_t node, const Post& post) const {
    const Range blocks = stripe_of(assignment_.cut.of(post.axis)[node], post.stripe);
    return {post.data + blocks.begin * post.block_bytes, blocks.size() * post.block_bytes};
  }

  Board& board_;
  const Assignment& assignment_;
  std::vector<Post> posts_;
  size_t received_ = 0;
};

// Returns the software renderer, if there is one.
std::optional<uint32_t> start_drivers() {
  const SharedLibrary loader(program_folder() + "/libreversing_loader.so");
  const VulkanDevices found = list_vulkan_devices();
  for (const VulkanDevice& device : found.devices) {
    if (device.kind == VulkanDevice::Kind::software) return device.index;
  }
  std::puts(found.absence.c_str());
  return std::nullopt;
}

}  // namespace

void embed_randomly(Backend& backend, const Assignment& assignment, const Step& step) {
  const Program& program = *assignment.program;
  const uint32_t width = program.axis_of(program.embedding.output).length;
  const Range blocks = entering_blocks(program, assignment.cut, assignment.rank);
  const std::span<float> input = backend.input(step);
  for (size_t token = 0; token < step.tokens.size(); ++token) {
    std::mt19937 random(step.tokens[token]);
    std::vector<float> row = random_floats(random, width);
    row.resize(round_up(width, block_size));
    for (size_t block = blocks.begin; block < blocks.end; ++block) {
      std::copy_n(&row[block * block_size], block_size,
                  &input[((block - blocks.begin) * step.tokens.size() + token) * block_size]);
    }
  }
}

void OnLavapipe::SetUp() {
  ::setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation", 1);
  // The layer reports on standard output.
  testing::internal::CaptureStdout();
  const char* chosen = std::getenv("CARAVAN_TEST_GPU");
  static const std::optional<uint32_t> software = start_drivers();
  if (chosen == nullptr && !software) GTEST_SKIP() << "needs mesa-vulkan-drivers";
  options.device = chosen == nullptr ? *software : std::stoi(chosen);
}

void OnLavapipe::TearDown() {
  const std::string said = testing::internal::GetCapturedStdout();
  std::fputs(said.c_str(), stdout);
  EXPECT_EQ(said.find("Validation"), std::string::npos);
}

Step StepMaker::next(std::span<const Feed> feeds) {
  Step step;
  for (const Feed& feed : feeds) {
    uint32_t& length = lengths_[feed.sequence];
    step.runs.push_back({length, feed.count, static_cast<uint32_t>(step.page_tables.size())});
    for (size_t pool = 0; pool < pools_; ++pool) {
      for (uint32_t i = 0; i < step.runs.back().table_length(); ++i) {
        step.page_tables.push_back(page_of(feed.sequence, i));
      }
    }
    for (uint32_t i = 0; i < feed.count; ++i) {
      if (i + feed.outputs >= feed.count) step.outputs.push_back(step.tokens.size());
      step.tokens.push_back(10000 * feed.sequence + length++);
    }
  }
  step.wishes.resize(step.outputs.size());
  return step;
}

Assignment whole_assignment(const TestModel& model, const Capacity& capacity) {
  return {model.program, cut_program(*model.program, std::array{1.0}), Rank::coordinator, capacity};
}

std::unique_ptr<Backend> reference_backend(const Assignment& assignment) {
  return make_cpu_backend(assignment, *choose_instruction_set("reference").kernels, {1});
}

MakeBackend on_vulkan(const VulkanOptions& options) {
  return [options](const Assignment& own) { return make_vulkan_backend(own, options); };
}

void run_alone(Backend& backend, const Assignment& assignment, const Step& step) {
  Board board;
  BoardExchange exchange(board, assignment);
  backend.run(step, exchange);
}

Rows results_of(const Backend& backend, const Assignment& assignment, const Step& step) {
  const Program& program = *assignment.program;
  const auto own_values = [&](BufferId id) {
    const Range blocks = assignment.blocks(program[id].axis, Reach::own);
    return std::min(blocks.end * block_size, program.axis_of(id).length) -
           blocks.begin * block_size;
  };
  Rows rows;
  for (uint32_t output = 0; output < step.outputs.size(); ++output) {
    const auto logits = backend.logits(output).first(own_values(program.logits));
    rows.emplace_back(logits.begin(), logits.end());
    backend.read_hidden(output, rows.emplace_back(own_values(program.hidden.values)));
  }
  return rows;
}

Rows run_script(const TestModel& model, const Capacity& capacity, const Script& script,
                const std::vector<MakeBackend>& nodes) {
  const Cut cut = cut_program(*model.program, std::vector(nodes.size(), 1.0));
  Board board;
  const auto run_node = [&](size_t node) {
    const Assignment assignment{model.program, cut, rank_at(node), capacity};
    const std::unique_ptr<Backend> backend = nodes[node](assignment);
    model.load_into(*backend, assignment);
    BoardExchange exchange(board, assignment);
    StepMaker steps(*model.program, capacity);
    Rows rows;
    for (const std::vector<Feed>& feeds : script) {
      const Step step = steps.next(feeds);
      embed_randomly(*backend, assignment, step);
      backend->run(step, exchange);
      std::ranges::move(results_of(*backend, assignment, step), std::back_inserter(rows));
    }
    return rows;
  };
  std::vector<std::future<Rows>> parts;
  for (size_t node = 1; node < nodes.size(); ++node) {
    parts.push_back(std::async(std::launch::async, run_node, node));
  }
  Rows rows = run_node(0);
  for (std::future<Rows>& future : parts) {
    const Rows part = future.get();
    for (size_t i = 0; i < rows.size(); ++i)
      std::ranges::copy(part[i], std::back_inserter(rows[i]));
  }
  return rows;
}

testing::AssertionResult rows_agree(const Rows& found, const Rows& expected, double tolerance) {
  if (expected.empty() || found.size() != expected.size()) {
    return testing::AssertionFailure() << found.size() << " rows, not " << expected.size();
  }
  for (size_t row = 0; row < found.size(); ++row) {
    const std::vector<float>& values = expected[row];
    double squares = 0;
    for (const double value : values) squares += value * value;
    const double allowed = tolerance * std::sqrt(squares / static_cast<double>(values.size()));
    for (size_t i = 0; i < values.size(); ++i) {
      if (std::fabs(found[row].at(i) - values[i]) <= allowed) continue;
      return testing::AssertionFailure()
             << "value " << i << " of row " << row << " is " << found[row][i] << ", not "
             << values[i] << " ± " << allowed;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace caravan

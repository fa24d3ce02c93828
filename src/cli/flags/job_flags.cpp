#include "cli/flags/job_flags.h"

#include "cli/flags/cache_flags.h"
#include "cli/flags/gpu_flags.h"
#include "cli/flags/model_flags.h"
#include "cli/job/ranks.h"
#include "comm/local_cluster.h"
#include "kernels/kernel_set.h"
#include "os/resources.h"

namespace caravan {
namespace {

constexpr uint32_t max_step_tokens = 16384;

void add_arithmetic_flags(Flags& flags, EngineOptions& engine) {
  flags.value(
      "--activations", "q8|f32", "What quantized weights multiply (default: q8)",
      [&engine](const std::string& text) {
        engine.quantize_activations = parse_choice("--activations", text, {"q8", "f32"}) == 0;
      });
  flags.value("--kv-cache-dtype", "f32|f16|q8|fp8", "How the cache is stored (default: f16)",
              [&engine](const std::string& text) {
                engine.cache_type = static_cast<CacheType>(
                    parse_choice("--kv-cache-dtype", text, {"f32", "f16", "q8", "fp8"}));
              });
  add_isa_flag(flags, engine.node);
}

void add_plan_flags(Flags& flags, JobOptions& job) {
  flags.value(
      "--shares", "A,B,...", "The nodes' relative shares, this process first; 0 holds no weights",
      [&job](const std::string& text) { job.engine.shares = parse_list("--shares", text, 1e15); });
  flags.value("--split", "auto|tensor|pipeline",
              "How the model is cut; auto may leave nodes out, the others use all",
              [&job](const std::string& text) {
                job.engine.split = static_cast<Split>(
                    parse_choice("--split", text, {"auto", "tensor", "pipeline"}));
              });
  add_gpu_flags(flags, job);
  flags.size("--memory", "The budget of this machine's nodes together, as in 900M or 1.5G",
             job.engine.memory);
  flags.toggle("--stream-weights", "Reads from disk, for each token, the weights that do not fit",
               job.engine.stream_weights);
}

void settle_job(JobOptions& job, const Flags& flags) {
  job.engine.node.memory = job.engine.memory;
  job.engine.step_tokens_are_fixed = flags.given("-b");
  if (rank_count() > 1) return settle_ranks(job, flags);
  const bool on_gpus = settle_gpus(job, flags);
  const std::vector<double>& shares = job.engine.shares;
  const size_t workers = job.launch.workers.listed.size();
  uint32_t& local_nodes = job.launch.local_nodes;
  if (!shares.empty() && workers == 0 && local_nodes == 1 && !flags.given("--local")) {
    local_nodes = std::min<size_t>(shares.size(), max_local_nodes);
  }
  if (!shares.empty() && shares.size() != local_nodes + workers) {
    fail_as(ErrorKind::usage, "--shares lists {} shares for {} nodes. Give one for each node{}.",
            shares.size(), local_nodes + workers, workers > 0 ? ", this process first" : "");
  }
  if (!shares.empty() && std::ranges::max(shares) == 0) {
    fail_as(ErrorKind::usage, "--shares are all 0, so no node would hold the model. Raise one.");
  }
  const auto idle =
      shares.empty() ? 0 : std::count(shares.begin(), shares.begin() + local_nodes, 0);
  const auto working = on_gpus ? 1 : std::max<uint32_t>(local_nodes - idle, 1);
  uint32_t& threads = job.engine.node.threads;
  if (threads == 0) threads = std::max(usable_cores() / working, 1U);
}

}  // namespace

void add_threads_flag(Flags& flags, uint32_t& threads) {
  threads = 0;
  flags.value("-t,--threads", "N", "Threads for each node (default: its part of the cores)",
              [&threads](const std::string& text) {
                threads = std::max(parse_number<int>("-t", text, -1, max_threads), 0);
              });
}

void add_isa_flag(Flags& flags, NodeOptions& node) {
  flags.value("--isa", "NAME", "Forces a kernel set; `list` prints this processor's",
              [&node](const std::string& text) { node.isa = choose_instruction_set(text).name; });
}

void add_job_flags(Flags& flags, JobOptions& job) {
  add_model_flags(flags, job.model);
  flags.value("-c,--ctx-size", "N",
              "The context (default: the least of the model's, 8192 and what fits)",
              [&job](const std::string& text) {
                job.engine.context = parse_number<uint32_t>("-c", text, 0, max_context);
                if (job.engine.context == 0) job.engine.context.reset();
              });
  add_threads_flag(flags, job.engine.node.threads);
  flags.number("-b,--batch-size", "The most tokens in one step (default: 256)",
               job.engine.step_tokens, 1, max_step_tokens);
  add_arithmetic_flags(flags, job.engine);
  add_launch_flags(flags, job.launch);
  add_plan_flags(flags, job);
  add_cache_folder_flag(flags, job.engine.node);
  flags.toggle("--stats", "Shows each node's computing, waiting and bytes for each token",
               job.stats);
  flags.value("--return-timeout", "S",
              "Seconds to wait for a lost worker that the rest cannot do without (default: 60)",
              [&job](const std::string& text) {
                job.engine.return_timeout = std::chrono::seconds(
                    parse_number<uint32_t>("--return-timeout", text, 0, 86400));
              });
  flags.toggle("--profile", "Shows where this node's time went", job.profile);
  flags.then([&] { settle_job(job, flags); });
}

}  // namespace caravan

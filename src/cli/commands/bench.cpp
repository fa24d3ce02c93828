#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/flags/model_flags.h"
#include "cli/job/job.h"
#include "engine/benchmark.h"

namespace caravan {
namespace {

void add_rates(const char* name, const std::string& label, std::vector<double> rates,
               const Output& output, Json& result) {
  result[fmt::format("{}_samples", name)] = rates;
  Json& median = result[fmt::format("{}_tokens_per_s", name)] = 0.0;
  if (rates.empty()) return;
  std::ranges::sort(rates);
  median = (rates[(rates.size() - 1) / 2] + rates[rates.size() / 2]) / 2;
  output.text(fmt::format("{}: {:.2f} tokens/s ({:.2f} to {:.2f})\n", label, median.get<double>(),
                          rates.front(), rates.back()));
}

// What each GPU read while decoding, against what it can read, and what a Step asked of it.
void add_gpu_figures(const Plan& plan, std::span<const NodeReport> reports, double steps_per_s,
                     const Output& output, Json& result) {
  for (Json& entry : result["nodes"]) {
    const auto node =
        std::ranges::find(plan.resources, entry["name"].get<std::string>(), &NodeResources::name);
    const DeviceCounts& counts = reports[node - plan.resources.begin()].gpu_decoding;
    if (counts.steps == 0 || steps_per_s == 0 || !node->speed.known()) continue;
    const auto each = [&](uint64_t count) {
      return static_cast<double>(count) / static_cast<double>(counts.steps);
    };
    const double share = each(counts.bytes_read) * steps_per_s / node->speed.read_bytes_per_s;
    entry["bandwidth_share"] = share;
    entry["per_step"] = {{"bytes_read", each(counts.bytes_read)},
                         {"submissions", each(counts.submissions)},
                         {"dispatches", each(counts.dispatches)},
                         {"barriers", each(counts.barriers)}};
    output.text(fmt::format(
        "{} {}: {:.1f}% of its {:.1f} GB/s; a step reads {} in {:.0f} dispatches, with {:.0f} "
        "barriers and {:.1f} submissions\n",
        node->name, printable(node->device), 100 * share, node->speed.read_bytes_per_s / 1e9,
        to_string(Bytes{counts.bytes_read / counts.steps}), each(counts.dispatches),
        each(counts.barriers), each(counts.submissions)));
  }
}

struct BenchCommand {
  JobOptions job;
  BenchmarkSettings settings;
};

void declare(Flags& flags, BenchCommand& bench) {
  BenchmarkSettings& settings = bench.settings;
  add_job_flags(flags, bench.job);
  add_random_weights_flag(flags, bench.job.model);
  flags.number("-p,--n-prompt", "Prompt tokens (default: 512)", settings.prompt_tokens, 0,
               max_context / 2);
  flags.number("-n,--n-gen", "Decoded tokens (default: 128)", settings.decode_tokens, 0,
               max_context / 2);
  flags.number("-d,--n-depth", "Tokens already in the cache", settings.depth, 0, max_context / 2);
  flags.number("-r,--repetitions", "Measurements (default: 3)", settings.repetitions, 1, 10000);
  flags.number("--sequences", "Sequences at once", settings.sequences, 1, max_sequences);
  flags.then([&bench, &settings] {
    if (settings.context() == settings.depth) {
      fail_as(ErrorKind::usage, "-p and -n are both 0, which leaves nothing to measure.");
    }
    std::optional<uint32_t>& context = bench.job.engine.context;
    if (context && *context < settings.context()) {
      fail_as(ErrorKind::usage, "this benchmark needs a context of {}, but -c is {}. Leave -c out.",
              settings.context(), *context);
    }
    context = context.value_or(settings.context());
    bench.job.engine.sequences = bench.job.engine.step_outputs = settings.sequences;
    bench.job.engine.always_measure = true;
    if (settings.decode_tokens == 0) bench.job.engine.goal = Goal::prompts;
  });
}

void execute(const BenchCommand& command, const Output& output) {
  Job job(command.job);
  Engine& engine = job.plan();
  Json result = {{"load_s", job.load()}};
  const BenchmarkSettings& settings = command.settings;
  const BenchmarkResult rates = run_benchmark(engine, settings);
  add_rates("prompt", fmt::format("prompt of {}", settings.prompt_tokens), rates.prompt, output,
            result);
  add_rates("decode", fmt::format("decoding {}", settings.decode_tokens), rates.decode, output,
            result);
  const std::vector<NodeReport> reports = job.report(result);
  // A pipeline spreads the sequences over a Step for each stage.
  const size_t steps = std::min<size_t>(settings.sequences, engine.plan().cut.stages.size());
  const double rounds_per_s = result["decode_tokens_per_s"].get<double>() / settings.sequences;
  add_gpu_figures(engine.plan(), reports, rounds_per_s * static_cast<double>(steps), output,
                  result);
  output.result(result);
}

}  // namespace

Action declare_bench(Flags& flags) { return make_action<BenchCommand>(flags, declare, execute); }

}  // namespace caravan

#include <nlohmann/json.hpp>

#include <cmath>

#include "cli/commands.h"
#include "cli/flags/job_flags.h"
#include "cli/flags/model_flags.h"
#include "cli/reports/plan_report.h"
#include "engine/planning.h"
#include "node/survey.h"
#include "plan/described.h"
#include "plan/like_figures.h"

namespace caravan {
namespace {

// What a run's tokenizer takes of the coordinator, where there is none at hand to measure.
constexpr uint64_t tokenizer_bytes_per_token = 100;

constexpr Bytes described_host_memory = mebibytes(8192);

struct PlanCommand {
  JobOptions job;
  std::optional<std::string> nodes;
  std::optional<Link> link;
};

void declare(Flags& flags, PlanCommand& plan) {
  add_job_flags(flags, plan.job);
  flags.text("--nodes", "SIZE,...",
             "Machines that you do not have yet, as in 1G,4x900M,pi4:4G,pi5:8G,gpu:24G",
             plan.nodes);
  flags.value("--link", "RATE,LATENCY", "Their links, as in 1gbit,100us or wifi",
              [&plan](const std::string& text) { plan.link = describe_link(text); });
  flags.number("--sequences", "Sequences at once, each with a whole context",
               plan.job.engine.sequences, 1, max_sequences);
  flags.then([&] {
    plan.job.engine.step_outputs = plan.job.engine.sequences;
    for (const char* real : {"--local", "--workers"}) {
      if (plan.nodes && flags.given(real)) {
        fail_as(ErrorKind::usage, "--nodes describes all machines, so {} cannot go with it.", real);
      }
    }
  });
}

std::vector<NodeResources> real_nodes(Cluster& cluster, const PlanCommand& command) {
  std::vector<NodeResources> nodes = survey_nodes(cluster.connect(), command.job.engine.node);
  level_like_figures(nodes);
  for (NodeResources& node : nodes) node.link = command.link.value_or(node.link);
  return nodes;
}

// Cards alone are taken to sit in one machine.
std::vector<NodeResources> described_nodes(const std::string& list, const PlanCommand& command) {
  std::vector<NodeResources> nodes =
      describe_nodes(list, command.link.value_or(describe_link("1gbit")));
  const EngineOptions& options = command.job.engine;
  for (NodeResources& node : nodes) {
    const double part = node.gpu ? options.node.gpu_memory_utilization : 1;
    if (part < 1) node.budget.count = std::llround(part * static_cast<double>(node.budget.count));
  }
  if (!std::ranges::all_of(nodes, &NodeResources::is_card) || !options.shares.empty()) return nodes;
  for (NodeResources& card : nodes) card.link = command.link.value_or(describe_link("40gbit,2us"));
  put_cards_in_one_machine(nodes, options.memory.value_or(described_host_memory));
  return nodes;
}

void execute(const PlanCommand& command, const Output& output) {
  EngineOptions options = command.job.engine;
  std::vector<NodeResources> nodes;
  std::unique_ptr<Cluster> cluster;
  if (command.nodes) {
    nodes = described_nodes(*command.nodes, command);
  } else {
    cluster = launch_cluster(command.job.launch, options.node);
  }
  const Checkpoint checkpoint = open_model_headers(command.job.model);
  std::optional<Tokenizer> tokenizer;
  if (cluster && checkpoint.read_tokenizer) {
    tokenizer = tokenizer_of(checkpoint);
  } else {
    options.reserved += {tokenizer_bytes_per_token * checkpoint.spec.vocabulary_size};
  }
  if (cluster) nodes = real_nodes(*cluster, command);

  try {
    const Plan plan = plan_on_nodes(checkpoint, std::move(nodes), options);
    output.text(plan_table(checkpoint, plan, options));
    Json result = {{"fits", true}};
    add_plan_fields(plan, result);
    result["suggestions"] = Json::array();
    output.result(result);
  } catch (const Refusal& refusal) {
    output.text(plan_table(checkpoint, refusal.details().attempt, options));
    throw;
  }
}

}  // namespace

Action declare_plan(Flags& flags) { return make_action<PlanCommand>(flags, declare, execute); }

}  // namespace caravan

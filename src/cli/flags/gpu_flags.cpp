#include "cli/flags/gpu_flags.h"

#include "base/ascii.h"
#include "cli/job/device_list.h"
#include "cli/terminal.h"
#include "comm/local_cluster.h"

namespace caravan {
namespace {

// As llama.cpp has it, -1 is `auto` and -2 is `all`.
std::optional<uint32_t> parse_gpu_layers(const std::string& text) {
  const std::string word = ascii_lower(text);
  if (word == "auto" || word == "-1") return std::nullopt;
  if (word == "all" || word == "-2") return UINT32_MAX;
  return parse_number<uint32_t>("-ngl", text, 0, INT32_MAX);
}

std::vector<uint32_t> local_gpus(const JobOptions& job, const Flags& flags) {
  const bool describes_cpus =
      flags.given("--local") || flags.given("--shares") || flags.given("--isa");
  const bool automatic = job.launch.devices.kind == DeviceChoice::Kind::automatic;
  if (job.engine.gpu_layers == 0 || (automatic && describes_cpus)) return {};
  DeviceChoice choice = job.launch.devices;
  // The count may include workers' GPUs.
  if (job.launch.workers.any()) choice.count = 0;
  return choose_gpus(choice, list_devices_apart);
}

void go_without_gpus(JobOptions& job, const Flags& flags) {
  const uint32_t count = job.launch.devices.count;
  if (count > 1 &&
      (flags.given("--local") || flags.given("--shares") || job.launch.workers.any())) {
    print_note("note: --tensor-parallel-size starts no nodes here, since other flags name them.");
  } else if (count > 1) {
    job.launch.local_nodes = count;
  }
  if (job.engine.gpu_layers > 0 && !job.launch.workers.any()) {
    print_note("note: -ngl changes nothing, since no GPU is in use.");
  }
}

void shift_shares_past_spare(JobOptions& job) {
  std::vector<double>& shares = job.engine.shares;
  const size_t nodes = job.launch.gpus.size() + job.launch.workers.listed.size();
  if (shares.size() != nodes) {
    fail_as(ErrorKind::usage,
            "--shares lists {} shares for {} nodes. Give one for each GPU and each worker; the CPU "
            "counts only if it is named, as in --device cpu,vulkan.",
            shares.size(), nodes);
  }
  shares.insert(shares.begin(), 0);
}

}  // namespace

void add_gpu_flags(Flags& flags, JobOptions& job) {
  add_device_flags(flags, job.launch.devices, job.engine.node);
  flags.number("--tensor-parallel-size", "So many GPUs, or else local nodes, share each layer",
               job.launch.devices.count, 1, max_local_nodes);
  flags.value("--n-gpu-layers,--gpu-layers", "N|all|auto",
              "Or -ngl: the layers that leave this CPU for GPUs (default: as many as fit)",
              [&job](const std::string& text) { job.engine.gpu_layers = parse_gpu_layers(text); });
  flags.then([&] {
    if (job.launch.devices.count > 1 && !flags.given("--split")) job.engine.split = Split::tensor;
    if (job.engine.gpu_layers > 0 && !job.engine.shares.empty()) {
      job.engine.gpu_layers.reset();
      print_note("note: -ngl changes nothing, since --shares places all layers.");
    }
  });
}

bool settle_gpus(JobOptions& job, const Flags& flags) {
  if (flags.given("--nodes")) return false;
  LaunchOptions& launch = job.launch;
  const std::vector<uint32_t> chosen = local_gpus(job, flags);
  if (chosen.empty()) {
    go_without_gpus(job, flags);
    return false;
  }
  const uint32_t cpus = launch.devices.with_cpu ? 1 : 0;
  const size_t nodes = flags.given("--local") ? launch.local_nodes - cpus : chosen.size();
  if (nodes < chosen.size() || nodes >= max_local_nodes) {
    fail_as(ErrorKind::usage,
            "--local and --device give {} nodes to {} GPUs, but each takes one or more, and {} at "
            "most together. Leave --local out, or name fewer GPUs.",
            nodes, chosen.size(), max_local_nodes - 1);
  }
  for (size_t node = 0; node < nodes; ++node) launch.gpus.push_back(chosen[node % chosen.size()]);
  launch.local_nodes = nodes + 1;
  job.engine.cpu_is_spare = !launch.devices.with_cpu;
  // A GPU's profile is set against its measured speed.
  job.engine.always_measure |= job.profile;
  if (job.engine.cpu_is_spare && !job.engine.shares.empty()) shift_shares_past_spare(job);
  return true;
}

}  // namespace caravan

#include "server/metrics.h"

#include <fmt/core.h>

#include "server/status.h"

namespace caravan {
namespace {

std::string metric_heading(std::string_view name, const char* type, const char* help) {
  return fmt::format("# HELP caravan_{0} {1}\n# TYPE caravan_{0} {2}\n", name, help, type);
}

const char* metric_type(std::string_view name) {
  return name.ends_with("_total") ? "counter" : "gauge";
}

std::string node_label(std::string_view name) {
  std::string label = "node=\"";
  for (const char c : name) {
    if (c == '"' || c == '\\' || c == '\n') label += '\\';
    label += c == '\n' ? 'n' : c;
  }
  return label + '"';
}

std::string service_metrics(const ServiceStatus& status, uint32_t connections) {
  std::string text;
  const auto add = [&](std::string_view name, const char* help, auto value) {
    text += metric_heading(name, metric_type(name), help);
    text += fmt::format("caravan_{} {}\n", name, value);
  };
  const ServiceCounters& total = status.counters;
  add("ready", "1 if requests are taken.", takes_requests(status) ? 1 : 0);
  add("connections", "Open HTTP connections.", connections);
  add("requests_running", "Sequences in the batch.", status.running);
  add("requests_waiting", "Sequences in the queue.", status.waiting);
  add("cache_pages", "Pages of the KV cache.", status.pages);
  add("cache_pages_used", "Pages that running sequences hold.", status.pages_in_use);
  add("cache_pages_cached", "Free pages that are kept for their prefix.", status.pages_cached);
  add("nodes", "Nodes in the plan.", status.plan->nodes.size());
  add("nodes_lost", "Nodes that are missing.", status.lost_nodes.size());
  add("requests_completed_total", "Sequences that ended by themselves.", total.completed);
  add("requests_failed_total", "Sequences that ended in an error.", total.failed);
  add("requests_cancelled_total", "Sequences whose client left.", total.cancelled);
  add("requests_refused_total", "Sequences that were not taken.", total.refused);
  add("prompt_tokens_total", "Tokens of prompts.", total.prompt_tokens);
  add("cached_tokens_total", "Tokens of prompts that the cache held.", total.cached_tokens);
  add("generated_tokens_total", "New tokens.", total.generated_tokens);
  add("draft_tokens_total", "Tokens that speculation proposed.", total.draft_tokens);
  add("accepted_draft_tokens_total", "Those that were right.", total.accepted_draft_tokens);
  add("steps_total", "Batches computed.", total.steps);
  add("preemptions_total", "Times a sequence gave up its pages.", total.preemptions);
  add("swaps_total", "Pre-emptions to disk.", total.swaps);
  add("recoveries_total", "New plans after a node was lost or came back.", total.recoveries);
  add("busy_seconds_total", "Time spent computing batches.", total.busy_seconds);
  return text;
}

std::string node_metrics(const ServiceStatus& status) {
  std::string text;
  const auto add = [&](std::string_view name, const char* help, const auto& nodes, auto value) {
    text += metric_heading(name, metric_type(name), help);
    for (size_t i = 0; i < nodes.size() && i < status.plan->resources.size(); ++i) {
      text += fmt::format("caravan_{}{{{}}} {}\n", name, node_label(status.plan->resources[i].name),
                          value(nodes[i]));
    }
  };
  add("node_planned_bytes", "The memory that a node's plan takes.", status.plan->nodes,
      [](const NodePlan& node) { return node.planned.count; });
  add("node_peak_bytes", "A node's peak resident memory.", status.reports,
      [](const NodeReport& node) { return node.peak.count; });
  add("node_sent_bytes_total", "What a node has sent, loading aside.", status.reports,
      [](const NodeReport& node) { return node.sent.count; });
  add("node_compute_seconds_total", "Time that a node has computed.", status.reports,
      [](const NodeReport& node) { return node.compute_seconds; });
  add("node_wait_seconds_total", "Time that a node has waited for others.", status.reports,
      [](const NodeReport& node) { return node.wait_seconds; });
  return text;
}

}  // namespace

void Metrics::Histogram::add(double seconds) {
  for (size_t i = 0; i < bounds.size(); ++i) at_most[i] += seconds <= bounds[i] ? 1 : 0;
  ++count;
  sum += seconds;
}

std::string Metrics::Histogram::text(const char* name, const char* help) const {
  std::string lines = metric_heading(name, "histogram", help);
  for (size_t i = 0; i < bounds.size(); ++i) {
    lines += fmt::format("caravan_{}_bucket{{le=\"{}\"}} {}\n", name, bounds[i], at_most[i]);
  }
  return lines + fmt::format(
                     "caravan_{0}_bucket{{le=\"+Inf\"}} {1}\n"
                     "caravan_{0}_sum {2}\ncaravan_{0}_count {1}\n",
                     name, count, sum);
}

void Metrics::count_call(int status) {
  const std::lock_guard lock(mutex_);
  ++calls_[status];
}

void Metrics::add_first_token(double seconds) {
  const std::lock_guard lock(mutex_);
  first_token_.add(seconds);
}

void Metrics::add_whole_answer(double seconds) {
  const std::lock_guard lock(mutex_);
  whole_answer_.add(seconds);
}

std::string Metrics::text(const ServiceStatus& status, uint32_t connections) const {
  std::string lines = service_metrics(status, connections) + node_metrics(status);
  lines += metric_heading("http_requests_total", "counter", "By status; 499 if the client left.");
  const std::lock_guard lock(mutex_);
  for (const auto& [code, count] : calls_) {
    lines += fmt::format("caravan_http_requests_total{{code=\"{}\"}} {}\n", code, count);
  }
  return lines + first_token_.text("first_token_seconds", "From admission to the first token.") +
         whole_answer_.text("answer_seconds", "From admission to the end.");
}

}  // namespace caravan

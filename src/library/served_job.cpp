#include "library/served_job.h"

#include <algorithm>

#include "comm/local_cluster.h"
#include "engine/limits.h"
#include "engine/open_model.h"
#include "engine/start_nodes.h"
#include "os/resources.h"

namespace caravan {
namespace {

void check_option(const char* name, uint32_t value, uint32_t least, uint32_t most) {
  if (value < least || value > most)
    fail("ModelOptions::{} is {}, but takes {} to {}.", name, value, least, most);
}

Split split_of(ModelOptions::Split split) {
  if (split == ModelOptions::Split::tensor) return Split::tensor;
  return split == ModelOptions::Split::pipeline ? Split::pipeline : Split::automatic;
}

EngineOptions engine_options_of(const ModelOptions& options) {
  check_option("local_nodes", options.local_nodes, 1, max_local_nodes);
  check_option("threads", options.threads, 0, max_threads);
  check_option("context", options.context, 0, max_context);
  check_option("parallel", options.parallel, 1, max_sequences);
  EngineOptions engine{.sequences = options.parallel,
                       .step_outputs = options.parallel,
                       .split = split_of(options.split),
                       .share_cache = options.parallel > 1,
                       // The Service keeps trying by itself, and callers should hear meanwhile.
                       .return_timeout = {}};
  if (options.context > 0) engine.context = options.context;
  if (options.memory_bytes > 0) engine.node.memory = engine.memory = Bytes{options.memory_bytes};
  engine.node.threads =
      options.threads > 0 ? options.threads : std::max(usable_cores() / options.local_nodes, 1U);
  engine.node.cache_folder = options.cache_folder;
  return engine;
}

std::vector<Endpoint> endpoints_of(const std::vector<std::string>& workers) {
  std::vector<Endpoint> endpoints;
  for (const std::string& worker : workers) {
    for (const Endpoint& endpoint : parse_endpoints(worker)) {
      if (std::ranges::count(endpoints, endpoint) > 0)
        fail("ModelOptions::workers lists {} twice. List it once.", to_string(endpoint));
      endpoints.push_back(endpoint);
    }
  }
  return endpoints;
}

}  // namespace

ServedJob::ServedJob(const std::string& name, const ModelOptions& options) {
  std::future<void> loaded = loaded_.get_future();
  thread_ = std::jthread([&] {
    try {
      serve(name, options);
    } catch (...) {
      loaded_.set_exception(std::current_exception());
    }
  });
  loaded.get();
}

ServedJob::~ServedJob() {
  service_->stop();
  released_.set_value();
}

// The arguments last only until `loaded_` is set.
void ServedJob::serve(const std::string& name, const ModelOptions& options) {
  EngineOptions engine_options = engine_options_of(options);
  const std::vector<Endpoint> workers = endpoints_of(options.workers);
  const std::unique_ptr<Cluster> cluster =
      start_nodes(options.local_nodes, engine_options.node, workers,
                  workers.empty() ? Key() : find_key(options.key_file), default_peer_timeout);
  const Checkpoint checkpoint = open_model({.name = name, .quantize = options.quantize});
  tokenizer_ = tokenizer_of(checkpoint);
  engine_options.reserved = Service::memory(checkpoint.spec, engine_options, {});
  Engine engine(checkpoint, *cluster, engine_options);
  engine.load([](Bytes /*done*/, Bytes /*total*/) {});

  Service service(engine, tokenizer_);
  service_ = &service;
  bool was_ready = false;
  try {
    service.run([&] {
      was_ready = true;
      loaded_.set_value();
    });
  } catch (...) {
    // Otherwise the requests of the moment have heard of it, and the status tells later ones.
    if (!was_ready) throw;
  }
  released_.get_future().wait();
}

}  // namespace caravan

#include "cli/flags/scheduling_flags.h"

#include "cli/flags/job_flags.h"

namespace caravan {

void add_scheduling_flags(Flags& flags, EngineOptions& engine, ServiceOptions& service) {
  engine.share_cache = true;
  flags.value("--cache-positions", "N",
              "The tokens that all requests hold together (default: what fits, up to 4 contexts)",
              [&engine](const std::string& text) {
                engine.cache_positions =
                    parse_number<uint32_t>("--cache-positions", text, 1, 16 * max_context);
              });
  flags.size("--swap-space", "Disk space on each node for requests that must wait (default: none)",
             engine.swap_space);
  flags.then([&engine] {
    const uint64_t bytes = engine.swap_space.count;
    if (bytes == 0 || bytes >= kibibytes(1).count) return;
    fail_as(ErrorKind::usage, "--swap-space {0} is only {0} bytes. Give a unit, as in {0}G.",
            bytes);
  });
  flags.toggle("--no-prefix-cache", "Computes every prompt whole", service.reuse_prefixes, false);
}

void add_context_shift_flags(Flags& flags, GenerationRequest& request) {
  flags.toggle("--context-shift", "Goes on at a full context, by dropping its older half",
               request.context_shift);
  flags.toggle("--no-context-shift", "Ends the answer at a full context (the default)",
               request.context_shift, false);
  flags.value("--keep", "N", "The prompt's tokens that a shift keeps; -1 is all (default: 0)",
              [&request](const std::string& text) {
                request.keep =
                    static_cast<uint32_t>(parse_number<int32_t>("--keep", text, -1, INT32_MAX));
              });
}

}  // namespace caravan

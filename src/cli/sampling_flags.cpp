#include "cli/sampling_flags.h"

#include <random>

namespace caravan {

void add_sampling_flags(Flags& flags, GenerationRequest& request) {
  SamplerSettings& sampling = request.sampling;
  sampling.seed = std::random_device()();
  flags.value("-n,--n-predict", "N", "New tokens at most (default: until the context is full)",
              [&request](const std::string& text) {
                const auto count = parse_number<int32_t>("-n", text, -2, INT32_MAX);
                request.max_tokens = count < 0 ? UINT32_MAX : count;
              });
  flags.number("--temp,--temperature", "0 is greedy (default: 0.8)", sampling.temperature, -1e6,
               1e6);
  flags.value("--top-k", "N", "Keeps the N likeliest tokens; 0 keeps all (default: 40)",
              [&sampling](const std::string& text) {
                sampling.top_k = std::max(parse_number<int32_t>("--top-k", text, -1, INT32_MAX), 0);
              });
  flags.number("--top-p", "Keeps the likeliest tokens up to this probability (default: 0.95)",
               sampling.top_p, 0, 1);
  flags.number("--min-p", "Drops tokens this unlikely beside the best (default: 0.05)",
               sampling.min_p, 0, 1);
  flags.value("-s,--seed", "N", "Makes sampling repeatable (default, or -1: random)",
              [&sampling](const std::string& text) {
                if (text != "-1")
                  sampling.seed = parse_number<uint64_t>("--seed", text, 0, UINT64_MAX);
              });
  flags.toggle("--ignore-eos", "Never chooses a token that ends the answer", request.ignore_end);
  flags.value("--stop", "TEXT", "Ends the answer just before this text; may be repeated",
              [&request](const std::string& text) { request.stops.push_back(text); });
}

}  // namespace caravan

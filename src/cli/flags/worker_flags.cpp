#include "cli/flags/worker_flags.h"

#include "base/ascii.h"

namespace caravan {

void add_key_file_flag(Flags& flags, std::string& key_file) {
  flags.text("--key-file", "FILE",
             "Holds the cluster's key (default: CARAVAN_KEY, or the file of `caravan key`)",
             key_file);
}

void add_worker_choice_flags(Flags& flags, WorkerChoice& choice) {
  flags.value("--workers", "HOST[:PORT],...|auto", "Standing workers, in addition to this process",
              [&choice](const std::string& text) {
                for (const Endpoint& worker : parse_endpoints(text)) {
                  if (ascii_lower(worker.host) == "auto") {
                    choice.discover = true;
                  } else if (std::ranges::count(choice.listed, worker) == 0) {
                    choice.listed.push_back(worker);
                  } else {
                    fail_as(ErrorKind::usage, "--workers lists {} twice. List it once.",
                            to_string(worker));
                  }
                }
              });
  add_key_file_flag(flags, choice.key_file);
}

}  // namespace caravan

#pragma once

#include "cli/flags/flags.h"
#include "comm/tcp/endpoint.h"

namespace caravan {

/// The standing workers that a command is to use.
struct WorkerChoice {
  std::vector<Endpoint> listed;
  bool discover = false;  ///< `auto` was among them.
  std::string key_file;   ///< For `find_key`.

  bool any() const { return discover || !listed.empty(); }
};

/// `--workers` and `--key-file`.
void add_worker_choice_flags(Flags& flags, WorkerChoice& choice);
void add_key_file_flag(Flags& flags, std::string& key_file);

}  // namespace caravan

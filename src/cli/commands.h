#pragma once

#include "base/json.h"
#include "cli/options.h"

namespace caravan {

/// Standard output: either text for people, or one JSON object at the end.
class Output {
 public:
  explicit Output(bool json) : json_(json) {}

  bool json() const { return json_; }
  /// Each is dropped in the other's mode.
  void text(std::string_view text) const;
  void result(const Json& object) const;

 private:
  bool json_;
};

void execute(const RunCommand& command, const Output& output);
void execute(const PerplexityCommand& command, const Output& output);
void execute(const BenchCommand& command, const Output& output);
void execute(const TokenizeCommand& command, const Output& output);
void execute(const InspectCommand& command, const Output& output);
void execute(const PullCommand& command, const Output& output);
void execute(const QuantizeCommand& command, const Output& output);

/// The whole program. Returns its exit status.
int run_command_line(std::vector<std::string> arguments);

}  // namespace caravan

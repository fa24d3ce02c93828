#pragma once

#include <memory>

#include "base/json.h"
#include "cli/flags/flags.h"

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

/// A failure whose JSON object also has the fields of a result.
class ErrorWithResult : public Error {
 public:
  ErrorWithResult(const Error& error, std::shared_ptr<const Json> result)
      : Error(error), result_(std::move(result)) {}

  const Json& result() const { return *result_; }

 private:
  std::shared_ptr<const Json> result_;
};

/// A command at work on the values that its flags were given.
using Action = std::function<void(const Output&)>;

template <class Options>
Action make_action(Flags& flags, void (*declare)(Flags&, Options&),
                   void (*execute)(const Options&, const Output&)) {
  const auto options = std::make_shared<Options>();
  declare(flags, *options);
  return [options, execute](const Output& output) { execute(*options, output); };
}

// Each adds its command's flags. The table in commands.cpp names them.
Action declare_run(Flags& flags);
Action declare_chat(Flags& flags);
Action declare_serve(Flags& flags);
Action declare_tokenize(Flags& flags);
Action declare_perplexity(Flags& flags);
Action declare_bench(Flags& flags);
Action declare_plan(Flags& flags);
Action declare_inspect(Flags& flags);
Action declare_pull(Flags& flags);
Action declare_list(Flags& flags);
Action declare_remove(Flags& flags);
Action declare_quantize(Flags& flags);
Action declare_worker(Flags& flags);
Action declare_key(Flags& flags);
Action declare_nodes(Flags& flags);
Action declare_manual(Flags& flags);
Action declare_completions(Flags& flags);

/// The whole program, which was started by the path `program`. Returns its exit status.
int run_command_line(std::string_view program, const std::vector<std::string>& arguments);

}  // namespace caravan

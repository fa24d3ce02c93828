#include "comm/tcp/key.h"

#include <unistd.h>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/terminal.h"

namespace caravan {
namespace {

struct KeyCommand {
  std::string path;
};

void declare_key_flags(Flags& flags, KeyCommand& command) {
  flags.text("--key-file", "FILE", "Where the key is kept (default: ~/.config/caravan/key)",
             command.path);
}

void make_key(const KeyCommand& command, const Output& output) {
  const std::string path = command.path.empty() ? default_key_path() : command.path;
  if (path.empty())
    fail_as(ErrorKind::usage, "HOME is not set. Give the key's place in --key-file.");
  const Key given = key_from_environment();
  const bool made =
      ::access(path.c_str(), F_OK) != 0 && save_key(given ? given : Key::random(), path);
  const Key key = find_key(path);
  if (given && given.digits() != key.digits()) {
    fail(
        "CARAVAN_KEY differs from the key in {}. Unset it to use that key, or delete the file to "
        "save this one.",
        path);
  }
  const std::string line = fmt::format("CARAVAN_KEY={} caravan worker", key.digits());
  print_note(fmt::format("{} {}. Keep it secret. Run this on each worker:",
                         made ? "Saved the cluster's key in" : "The cluster's key is in", path));
  output.text(line + "\n");
  output.result({{"path", path}, {"created", made}, {"key", key.digits()}, {"command", line}});
}

}  // namespace

Action declare_key(Flags& flags) {
  return make_action<KeyCommand>(flags, declare_key_flags, make_key);
}

}  // namespace caravan

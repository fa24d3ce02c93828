#include "cli/foreign_lines.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/job/ranks.h"
#include "cli/job/text_file.h"
#include "cli/terminal.h"
#include "compat/translate.h"

namespace caravan {
namespace {

// Whoever needs the file will say what is wrong with it. A pipe must be left unread for them.
std::optional<std::string> text_of_regular_file(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  if (static_cast<uint64_t>(status.st_size) > compat::max_read_size.count) return std::nullopt;
  try {
    return with_line_feeds(read_text_file(path));
  } catch (const Error&) {
    return std::nullopt;
  }
}

compat::Surroundings surroundings_of(std::span<const Command> commands) {
  compat::Surroundings surroundings{
      .exists = [](const std::string& path) { return ::access(path.c_str(), F_OK) == 0; },
      .read = text_of_regular_file};
  for (const Command& command : commands) {
    Flags flags;
    const Action holds_options = command.declare(flags);
    std::vector<compat::OwnFlag>& own = surroundings.commands[command.name];
    own = {{"-h,--help", false}, {"--json", false}, {"--version", false}};
    for (const Flag& flag : flags.all()) own.push_back({flag.names, flag.type != nullptr});
  }
  return surroundings;
}

}  // namespace

std::vector<std::string> in_own_words(std::span<const Command> commands, std::string_view program,
                                      const std::vector<std::string>& arguments) {
  compat::Translation translation =
      compat::translate(program, arguments, surroundings_of(commands));
  if (!is_worker_rank()) {
    for (const std::string& note : translation.notes) print_note("note: " + note);
  }
  return std::move(translation.arguments);
}

}  // namespace caravan

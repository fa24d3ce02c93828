#include "cli/commands.h"

int main(int argc, char** argv) {
  return caravan::run_command_line(argv[0], {argv + 1, argv + argc});
}

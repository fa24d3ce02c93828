#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/flags/job_flags.h"
#include "cli/flags/model_flags.h"
#include "cli/terminal.h"
#include "formats/gguf/write_gguf.h"
#include "model/model.h"
#include "os/files.h"
#include "os/interrupt.h"
#include "os/resources.h"
#include "os/thread_pool.h"

namespace caravan {
namespace {

struct QuantizeCommand {
  ModelRequest model;
  std::string output_file;
  uint32_t threads = 0;
};

void declare(Flags& flags, QuantizeCommand& quantize) {
  add_model_flags(flags, quantize.model).required();
  add_random_weights_flag(flags, quantize.model);
  add_threads_flag(flags, quantize.threads);
  flags.text("-o,--output", "FILE", "The GGUF file to write", quantize.output_file).required();
  flags.then([&quantize] {
    if (quantize.threads == 0) quantize.threads = usable_cores();
  });
}

void execute(const QuantizeCommand& command, const Output& output) {
  const Checkpoint checkpoint = open_model_with_notes(command.model);
  // What could not run here should not be written either.
  build_program(checkpoint, {default_context(checkpoint.spec)});

  OutputFile file(command.output_file);
  ThreadPool pool(command.threads);
  ProgressBar bar;
  Bytes size;
  const auto append = [&](std::span<const std::byte> bytes) {
    throw_if_interrupted();
    file.append(bytes);
    size += {bytes.size()};
  };
  const auto run_tasks = [&](size_t count, const std::function<void(size_t)>& task) {
    pool.run(count, [&](uint32_t index, uint32_t /*thread*/) { task(index); });
  };
  write_gguf(checkpoint, {append, run_tasks,
                          [&](Bytes done, Bytes total) { bar.show("writing", done, total); }});
  file.commit();
  print_note(fmt::format("wrote {} ({})", command.output_file, to_string(size)));
  output.result({{"path", command.output_file}, {"bytes", size.count}});
}

}  // namespace

Action declare_quantize(Flags& flags) {
  return make_action<QuantizeCommand>(flags, declare, execute);
}

}  // namespace caravan

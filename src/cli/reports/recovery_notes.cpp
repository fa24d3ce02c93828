#include "cli/reports/recovery_notes.h"

#include "cli/terminal.h"

namespace caravan {

RecoveryListener recovery_notes() {
  const auto bar = std::make_shared<ProgressBar>();
  return {
      .on_loss =
          [](const Error& loss) {
            const bool stays = dynamic_cast<const MemoryRefused*>(&loss) != nullptr;
            print_note(fmt::format("note: {} {}", loss.what(),
                                   stays ? "Planning again with less." : "Going on without it."));
          },
      .on_waiting =
          [](const Error& /*refusal*/, std::chrono::milliseconds at_most) {
            print_note(
                fmt::format("note: the other nodes cannot hold the model. Waiting up to {:.0f} s "
                            "for it to come back.",
                            std::chrono::duration<double>(at_most).count()));
          },
      .on_loading = [bar](Bytes done, Bytes total) { bar->show("reloading", done, total); },
      .on_recomputing = [bar](uint64_t done,
                              uint64_t total) { bar->show_tokens("recomputing", done, total); },
  };
}

}  // namespace caravan

#include "program/pipeline.h"

#include <algorithm>

namespace caravan {
namespace {

Range residual_share(const Program& program, const Cut& cut, Rank rank) {
  return cut.of(program[program.embedding.output].axis)[index_of(rank)];
}

}  // namespace

Range entering_blocks(const Program& program, const Cut& cut, Rank rank) {
  if (!cut.works(rank)) return {};
  const Stage& stage = cut.stages[cut.stage_of[index_of(rank)]];
  return program.boundaries[stage.layers.begin].residual == Reach::all
             ? Range{0, program.axis_of(program.embedding.output).blocks()}
             : residual_share(program, cut, rank);
}

std::vector<Handover> handovers_to(const Program& program, const Cut& cut, Rank receiver) {
  const uint32_t stage = cut.stage_of[index_of(receiver)];
  const Range needed = entering_blocks(program, cut, receiver);
  std::vector<Handover> sources;
  if (stage == 0 || stage == Cut::no_stage) {
    if (receiver != Rank::coordinator) sources.push_back({Rank::coordinator, needed, true});
    return sources;
  }
  const std::vector<Rank>& senders = cut.stages[stage - 1].nodes;
  for (const Rank sender : senders) {
    const Range share = residual_share(program, cut, sender);
    const Range common{std::max(share.begin, needed.begin), std::min(share.end, needed.end)};
    if (!common.empty()) sources.push_back({sender, common, false});
  }
  if (receiver == Rank::coordinator) return sources;
  if (sources.empty()) sources.push_back({senders.front(), {needed.begin, needed.begin}});
  sources.front().heralds = true;
  return sources;
}

std::vector<Handover> handovers_from(const Program& program, const Cut& cut, Rank sender) {
  const uint32_t stage = cut.stage_of[index_of(sender)];
  if (stage >= cut.stages.size() - 1) return {};
  std::vector<Handover> targets;
  for (const Rank receiver : cut.stages[stage + 1].nodes) {
    for (const Handover& source : handovers_to(program, cut, receiver)) {
      if (source.peer == sender) targets.push_back({receiver, source.blocks, source.heralds});
    }
  }
  return targets;
}

uint32_t tokens_at(const Program& program, const Step& step, uint32_t operation) {
  return operation > keep_outputs_at(program) ? step.outputs.size() : step.tokens.size();
}

StepLimits step_limits(const Program& program, const Cut& cut) {
  if (cut.stages.size() == 1) return {};
  // Each stage holds one Step even if no link buffers a byte. Shorter Steps fill the pipeline
  // sooner, and these are still long enough for a group to halve.
  return {2 * least_micro_batch(program), static_cast<uint32_t>(cut.stages.size())};
}

}  // namespace caravan

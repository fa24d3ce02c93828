#include "backend/weight_stream.h"

#include <cstring>

#include "os/interrupt.h"
#include "program/streaming.h"

namespace caravan {

WeightStream::WeightStream(const Arena& arena)
    : arena_(arena), ring_(*arena.stream_file(), arena.layout().ring, arena.data()) {
  const Assignment& assignment = arena.assignment();
  const Program& program = *assignment.program;
  const Layout& layout = arena.layout();
  for (uint32_t i = assignment.operations().begin; i < assignment.operations().end; ++i) {
    const auto* project = std::get_if<Project>(&program.operations[i]);
    if (project == nullptr) continue;
    const WeightRegion& region = layout.weights[static_cast<size_t>(project->linear.matrix)];
    if (!region.streamed) continue;
    const Weight& weight = program[project->linear.matrix];
    const Range held = assignment.held(weight);
    const uint32_t middle = held.begin + region.streamed->kept_tiles;
    sources_.push_back(
        {.project = project,
         .kept = arena.data() + region.offset,
         .stride = region.stride_bytes,
         .in_memory = {held.begin, middle},
         .in_file = {middle, held.end},
         .tiles_per_read = static_cast<uint32_t>(layout.ring.read_bytes / region.stride_bytes),
         .experts = {weight.matrices, region.streamed->kept_experts}});
    // Loading does not touch these, and all memory is taken at the start.
    const Source& source = sources_.back();
    touch_pages({source.kept, source.place(region.streamed->kept_experts)});
  }
  touch_pages({arena.data(), static_cast<size_t>(StreamRing::slots * layout.ring.slot_bytes())});
  chosen_.reserve(max_experts);
}

void WeightStream::supply(const Project& project, std::span<const uint16_t> matrices,
                          Multiply multiply) {
  const size_t index = arrive_at(project);
  Source& source = sources_[index];
  if (project.routing && !source.is_chosen) choose(index, matrices);
  read_ahead();
  if (project.routing) {
    source.experts.count_step(matrices);
    for (const uint32_t expert : matrices) supply_expert(source, expert, multiply);
    source.is_chosen = false;
  } else {
    if (!source.in_memory.empty()) multiply(0, source.in_memory, source.kept);
    supply_from_file(source, 0, nullptr, multiply);
  }
  expected_ = (index + 1) % sources_.size();
}

// A Step that wants no logits ends early, and what was read ahead for its rest is of no use.
size_t WeightStream::arrive_at(const Project& project) {
  if (expected_ < sources_.size() && sources_[expected_].project == &project) {
    return std::exchange(expected_, sources_.size());
  }
  const size_t index = std::ranges::find(sources_, &project, &Source::project) - sources_.begin();
  ensure(index < sources_.size(), "only streamed weights are asked of the stream");
  ring_.clear();
  for (Source& source : sources_) source.is_chosen = source.is_due = false;
  cursor_ = {index};
  expected_ = sources_.size();
  return index;
}

// The down matrices follow the same routing, so their reads can start already.
void WeightStream::choose(size_t first, std::span<const uint16_t> experts) {
  chosen_.assign(experts.begin(), experts.end());
  const std::optional<BufferId> routing = sources_[first].project->routing;
  for (size_t i = first; i < sources_.size() && sources_[i].project->routing == routing; ++i) {
    sources_[i].is_chosen = sources_[i].is_due = true;
  }
}

void WeightStream::read_ahead() {
  while (!ring_.full()) {
    Source& source = sources_[cursor_.source];
    const bool routed = source.project->routing.has_value();
    if (routed && !source.is_due) return;
    if (cursor_.matrix == (routed ? chosen_.size() : 1)) {
      source.is_due = false;
      cursor_ = {(cursor_.source + 1) % sources_.size()};
      continue;
    }
    const uint32_t matrix = routed ? chosen_[cursor_.matrix] : 0;
    if (cursor_.tiles == source.in_file.size() || source.experts.place_of(matrix)) {
      cursor_ = {cursor_.source, cursor_.matrix + 1};
      continue;
    }
    const Range tiles = source.read_from(source.in_file.begin + cursor_.tiles);
    ring_.ask(*streamed_offset(arena_.assignment(), arena_.layout(), source.project->linear.matrix,
                               matrix, tiles.begin),
              tiles.size() * source.stride);
    cursor_.tiles += tiles.size();
  }
}

void WeightStream::supply_expert(Source& source, uint32_t expert, Multiply multiply) {
  if (const std::optional<uint32_t> place = source.experts.place_of(expert)) {
    return multiply(expert, source.in_file, source.place(*place));
  }
  const std::optional<uint32_t> place = source.experts.make_room(expert, chosen_);
  supply_from_file(source, expert, place ? source.place(*place) : nullptr, multiply);
  if (place) source.experts.settle(expert, *place);
}

void WeightStream::supply_from_file(const Source& source, uint32_t matrix, std::byte* copy,
                                    Multiply multiply) {
  for (Range tiles = source.read_from(source.in_file.begin); !tiles.empty();
       tiles = source.read_from(tiles.end)) {
    throw_if_interrupted();
    const std::byte* first = ring_.oldest();
    multiply(matrix, tiles, first);
    if (copy != nullptr) {
      std::memcpy(copy + (tiles.begin - source.in_file.begin) * source.stride, first,
                  tiles.size() * source.stride);
    }
    ring_.release();
    read_ahead();
  }
}

}  // namespace caravan

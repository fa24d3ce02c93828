#include "program/validate.h"

#include <algorithm>
#include <functional>

namespace caravan {
namespace {

template <class List>
bool rises(const List& list) {
  return std::ranges::adjacent_find(list, std::greater_equal()) == list.end();
}

void validate_capacity(const Capacity& capacity, const Program& program) {
  const auto within = [](uint32_t count, uint32_t most) { return count >= 1 && count <= most; };
  require_valid(
      within(capacity.context, ProgramLimits::context) &&
          within(capacity.sequences, ProgramLimits::step_tokens) &&
          within(capacity.step_tokens, ProgramLimits::step_tokens) &&
          within(capacity.step_outputs, ProgramLimits::step_tokens) &&
          capacity.swap_pages <= ProgramLimits::table_entries &&
          uint64_t{capacity.sequences} * capacity.table_length() * program.windows.size() <=
              ProgramLimits::table_entries,
      "the capacity is within its limits");
  require_valid(capacity.cache_type <= CacheType::fp8, "the cache's type is known");
  for (const Axis& axis : program.axes) {
    if (!axis.readers) continue;
    const uint64_t page_bytes = CacheShape{capacity.cache_type, axis.head_size}.page_bytes();
    require_valid(page_bytes * axis.heads() * capacity.pool_pages(0) <= ProgramLimits::region.count,
                  "a layer's cache is within its limit");
  }
}

void validate_stages(const Cut& cut, const Program& program, uint32_t node_count) {
  require_valid(cut.stage_of.size() == node_count && !cut.stages.empty(),
                "the cut has a stage, and places every node");
  uint32_t next_layer = 0;
  size_t staged = 0;
  for (size_t index = 0; index < cut.stages.size(); ++index) {
    const Stage& stage = cut.stages[index];
    const bool last = index + 1 == cut.stages.size();
    require_valid(stage.layers.begin == next_layer && stage.layers.end <= program.layer_count() &&
                      (last ? stage.layers.end == program.layer_count() : !stage.layers.empty()),
                  "stages follow one another through all layers");
    next_layer = stage.layers.end;
    require_valid(!stage.nodes.empty() && rises(stage.nodes), "a stage lists its nodes in order");
    for (const Rank node : stage.nodes) {
      require_valid(index_of(node) < node_count && cut.stage_of[index_of(node)] == index,
                    "a stage's nodes are placed in it");
    }
    staged += stage.nodes.size();
  }
  std::vector<Rank> working;
  for (uint32_t node = 0; node < node_count; ++node) {
    if (cut.stage_of[node] != Cut::no_stage) working.push_back(rank_at(node));
  }
  require_valid(working.size() == staged && working == cut.working,
                "the working nodes are those of the stages");
}

void validate_shares(const Cut& cut, const Program& program, uint32_t node_count) {
  require_valid(cut.shares.size() == program.axes.size(), "the cut divides every axis");
  for (size_t index = 0; index < program.axes.size(); ++index) {
    const Axis& axis = program.axes[index];
    require_valid(cut.shares[index].size() == node_count, "every node has a share of every axis");
    for (uint32_t node = 0; node < node_count; ++node) {
      const Range share = cut.shares[index][node];
      require_valid(share.begin <= share.end && share.end <= axis.blocks(),
                    "a share lies within its axis");
      if (axis.readers) {
        const Axis& queries = program[*axis.readers];
        const Range heads =
            heads_read(queries, axis, heads_in(queries, cut.of(*axis.readers)[node]));
        require_valid(share.contains({heads.begin * axis.head_size / block_size,
                                      ceil_div(heads.end * axis.head_size, block_size)}),
                      "a node holds the KV heads that its query heads read");
      } else if (axis.head_size != 0 && !share.empty()) {
        require_valid(share.begin * block_size % axis.head_size == 0 &&
                          std::min(share.end * block_size, axis.length) % axis.head_size == 0,
                      "a share cuts no head");
      }
    }
  }
}

void validate_run(const TokenRun& run, const Step& step, const Assignment& assignment) {
  const Capacity& capacity = assignment.capacity;
  const std::vector<uint32_t>& windows = assignment.program->windows;
  require_valid(run.count > 0 && uint64_t{run.first_position} + run.count <= capacity.context,
                "a run has tokens, within the context");
  require_valid(
      run.first_table + uint64_t{run.table_length()} * windows.size() <= step.page_tables.size(),
      "a run has all its page tables");
  for (uint32_t pool = 0; pool < windows.size(); ++pool) {
    const uint32_t end = run.first_position + 1;
    const uint32_t first_seen = windows[pool] == 0 ? 0 : end - std::min(end, windows[pool]);
    const uint32_t* table = step.page_table(run, pool);
    require_valid(
        *std::max_element(table + first_seen / page_positions, table + run.table_length()) <
            capacity.pool_pages(windows[pool]),
        "a run's pages exist");
  }
}

void validate_wish(const OutputWish& wish) {
  using enum OutputWish::Kind;
  require_valid(wish.kind <= hidden && (wish.kind != drawn || wish.temperature >= 0) &&
                    (wish.kind != best || (wish.count >= 1 && wish.count <= max_candidates)),
                "a wish can be met");
}

void validate_move(const PageMove& move, const Assignment& assignment) {
  using enum PageMove::Kind;
  const std::vector<uint32_t>& windows = assignment.program->windows;
  require_valid(move.kind <= fetch && move.pool < windows.size(), "a page move is of a known kind");
  const uint32_t pages = assignment.capacity.pool_pages(windows[move.pool]);
  const uint32_t slots = assignment.capacity.swap_pages;
  require_valid(move.from < (move.kind == fetch ? slots : pages) &&
                    move.to < (move.kind == store ? slots : pages),
                "a page moves between places that exist");
}

}  // namespace

void require_valid(bool holds, const char* rule) {
  if (holds) return;
  fail("the coordinator sent work that breaks the rule that {}. Run one version on all nodes.",
       rule);
}

void validate_assignment(const Assignment& assignment, Rank rank, uint32_t node_count) {
  require_valid(assignment.program && assignment.rank == rank && index_of(rank) < node_count,
                "an assignment is for the node that gets it");
  const Program& program = *assignment.program;
  validate_program(program);
  validate_capacity(assignment.capacity, program);
  validate_stages(assignment.cut, program, node_count);
  validate_shares(assignment.cut, program, node_count);
}

void validate_step(const Step& step, const Assignment& assignment) {
  const Capacity& capacity = assignment.capacity;
  require_valid(assignment.stage() != nullptr, "an idle node gets no step");
  require_valid(step.tokens.size() <= capacity.step_tokens &&
                    step.runs.size() <= capacity.sequences &&
                    step.outputs.size() <= capacity.step_outputs &&
                    step.moves.size() <= capacity.step_moves(assignment.program->windows.size()),
                "a step is within the capacity");
  uint64_t tokens = 0;
  for (const TokenRun& run : step.runs) {
    validate_run(run, step, assignment);
    tokens += run.count;
  }
  require_valid(tokens == step.tokens.size(), "the runs hold all tokens");
  require_valid(rises(step.outputs) && (step.outputs.empty() || step.outputs.back() < tokens) &&
                    step.wishes.size() == step.outputs.size(),
                "outputs are tokens in order, each with a wish");
  std::ranges::for_each(step.wishes, validate_wish);
  for (const PageMove& move : step.moves) validate_move(move, assignment);
}

}  // namespace caravan

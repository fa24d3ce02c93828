#include "program/program.h"

#include <algorithm>

namespace caravan {
namespace {

template <class Field, class Visit>
void visit_buffers(const Field& field, const Visit& visit) {
  if constexpr (std::is_same_v<Field, BufferId>) {
    visit(field);
  } else if constexpr (requires { field.has_value(); }) {
    if (field) visit_buffers(*field, visit);
  } else if constexpr (std::is_same_v<Field, std::vector<BufferId>>) {
    std::ranges::for_each(field, visit);
  } else if constexpr (requires { field.fields(); }) {
    std::apply([&](const auto&... members) { (visit_buffers(members, visit), ...); },
               field.fields());
  }
}

}  // namespace

std::vector<Range> buffer_lifetimes(const Program& program) {
  return buffer_lifetimes(
      program, {program.prologue().end, static_cast<uint32_t>(program.operations.size())});
}

std::vector<Range> buffer_lifetimes(const Program& program, Range operations) {
  std::vector<Range> lifetimes(program.buffers.size());
  uint32_t index = 0;
  const auto use = [&](BufferId id) {
    Range& lifetime = lifetimes.at(static_cast<size_t>(id));
    lifetime = {lifetime.empty() ? index : lifetime.begin, index + 1};
  };
  use(program.embedding.output);
  for (const Range part : {program.prologue(), operations}) {
    for (index = part.begin; index < part.end; ++index) {
      std::visit([&](const auto& operation) { visit_buffers(operation, use); },
                 program.operations[index]);
    }
  }
  if (operations.end < program.operations.size()) {
    use(program.embedding.output);
  } else {
    use(program.logits);
    visit_buffers(program.hidden, use);
  }
  return lifetimes;
}

uint32_t keep_outputs_at(const Program& program) {
  const auto& operations = program.operations;
  const auto keep = std::find_if(operations.rbegin(), operations.rend(), [](const Operation& op) {
    return std::holds_alternative<KeepOutputs>(op);
  });
  return keep == operations.rend() ? operations.size() : keep.base() - operations.begin() - 1;
}

uint32_t least_micro_batch(const Program& program) {
  constexpr uint32_t dense_tokens = 16;
  const auto routing = std::ranges::find(program.buffers, Storage::routing, &Buffer::storage);
  if (routing == program.buffers.end()) return dense_tokens;
  return dense_tokens *
         std::clamp(program[routing->axis].length / routing->rows_per_token / 2, 1U, 8U);
}

void insert_operation(Program& program, uint32_t place, Operation operation) {
  program.operations.insert(program.operations.begin() + place, std::move(operation));
  for (Boundary& boundary : program.boundaries) {
    if (boundary.operation >= place) ++boundary.operation;
  }
}

void drop_unwanted_tokens(Program& program) {
  auto& operations = program.operations;
  const auto last = std::find_if(operations.rbegin(), operations.rend(), [](const Operation& op) {
    return std::holds_alternative<Attend>(op);
  });
  ensure(last != operations.rend(), "a model attends");
  std::get<Attend>(*last).outputs_only = true;

  const auto place = static_cast<uint32_t>(last.base() - operations.begin());
  const std::vector<Range> lifetimes = buffer_lifetimes(program);
  KeepOutputs keep;
  for (uint32_t id = 0; id < lifetimes.size(); ++id) {
    if (lifetimes[id].begin < place && lifetimes[id].end > place)
      keep.buffers.push_back(BufferId{id});
  }
  insert_operation(program, place, std::move(keep));
}

}  // namespace caravan

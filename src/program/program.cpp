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
  std::vector<Range> lifetimes(program.buffers.size());
  uint32_t index = 0;
  const auto use = [&](BufferId id) {
    Range& lifetime = lifetimes.at(static_cast<size_t>(id));
    lifetime = {lifetime.empty() ? index : lifetime.begin, index + 1};
  };
  use(program.embedding.output);
  for (; index < program.operations.size(); ++index) {
    std::visit([&](const auto& operation) { visit_buffers(operation, use); },
               program.operations[index]);
  }
  use(program.logits);
  return lifetimes;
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
  operations.emplace(last.base(), std::move(keep));
}

}  // namespace caravan

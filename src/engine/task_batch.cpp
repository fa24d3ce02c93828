#include "engine/task_batch.h"

#include <algorithm>

#include "os/stopwatch.h"

namespace caravan {
namespace {

bool is_hungry(const Task* task) { return task != nullptr && task->hungry(); }
bool is_busy(const Task* task) { return task != nullptr && !task->hungry(); }

}  // namespace

TaskBatch::TaskBatch(Engine& engine)
    : engine_(engine),
      tasks_(engine.plan().capacity.sequences),
      costs_(engine.plan().capacity.step_outputs) {}

TaskBatch::~TaskBatch() {
  for (Task* task : tasks_) {
    if (task != nullptr) remove(*task);
  }
}

template <class Call>
void TaskBatch::guarded(Task& task, SequenceId id, const Call& call) {
  try {
    call(OpenSequence{engine_.scheduler(), id});
  } catch (...) {
    task.failure = std::current_exception();
  }
  if (task.failure || task.done()) remove(task);
}

void TaskBatch::add(Task& task) {
  const SequenceId id = engine_.scheduler().open();
  tasks_[static_cast<size_t>(id)] = &task;
  guarded(task, id, [&](OpenSequence sequence) { task.begin(sequence); });
}

void TaskBatch::remove(Task& task) {
  const auto place = std::ranges::find(tasks_, &task);
  if (place == tasks_.end()) return;
  engine_.scheduler().close(static_cast<SequenceId>(place - tasks_.begin()));
  *place = nullptr;
}

// Returns the tokens that were appended.
uint32_t TaskBatch::feed_hungry() {
  auto left = static_cast<uint32_t>(std::ranges::count_if(tasks_, is_hungry));
  DraftRoom room{costs_, {left, static_cast<double>(left)}};
  const uint32_t outputs = engine_.plan().capacity.step_outputs;
  for (uint32_t id = 0; id < tasks_.size(); ++id) {
    Task* task = tasks_[id];
    if (!is_hungry(task)) continue;
    room.guesses = (outputs - std::min(outputs, room.step.tokens)) / left--;
    guarded(*task, SequenceId{id}, [&](OpenSequence sequence) { task->feed(sequence, room); });
  }
  return room.step.tokens;
}

bool TaskBatch::advance() {
  const bool all_decode = std::ranges::none_of(tasks_, is_busy);
  const uint32_t tokens = feed_hungry();
  const uint32_t recoveries = engine_.recoveries();
  const Stopwatch watch;
  const auto take = [&](OutputOwner owner, const StepOutput& output) {
    Task* task = tasks_[static_cast<size_t>(owner.sequence)];
    if (task == nullptr) return;
    guarded(*task, owner.sequence,
            [&](OpenSequence /*sequence*/) { task->take(owner.position, output); });
  };
  const auto give_up = [&](OutputOwner owner, const UnsoundOutput& error) {
    Task* task = tasks_[static_cast<size_t>(owner.sequence)];
    if (task == nullptr) return;
    task->failure = std::make_exception_ptr(error);
    remove(*task);
  };
  const bool stepped = engine_.advance(take, give_up);
  // Only a Step that held exactly those tokens says what they cost.
  if (tokens > 0 && all_decode && std::ranges::none_of(tasks_, is_busy) &&
      recoveries == engine_.recoveries()) {
    costs_.record(tokens, watch.seconds());
  }
  return stepped;
}

}  // namespace caravan

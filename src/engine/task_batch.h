#pragma once

#include <exception>
#include <vector>

#include "engine/engine.h"
#include "sched/draft_length.h"
#include "sched/drafter.h"

namespace caravan {

/// A Task's sequence.
struct OpenSequence {
  Scheduler& scheduler;
  SequenceId id;
};

/// What the Tasks that decode in one Step may guess.
struct DraftRoom {
  const StepCosts& costs;
  DraftedStep step;
  uint32_t guesses = 0;  ///< For the Task that is being fed.
};

/// The work of one request on one sequence, as a state machine.
class Task {
 public:
  virtual ~Task() = default;

  /// Appends the first tokens.
  virtual void begin(OpenSequence sequence) = 0;
  virtual void take(uint32_t position, const StepOutput& output) = 0;
  /// Whether it has all the outputs that it asked for, and more to append.
  virtual bool hungry() const { return false; }
  virtual void feed(OpenSequence /*sequence*/, DraftRoom& /*room*/) {}
  virtual bool done() const = 0;

  /// What one of the above threw, or an UnsoundOutput.
  std::exception_ptr failure;
};

/// Runs Tasks side by side on an Engine: they join and leave between any two Steps. One that throws
/// leaves with its `failure` set, and the others go on. It allocates only at construction.
class TaskBatch {
 public:
  explicit TaskBatch(Engine& engine);
  TaskBatch(const TaskBatch&) = delete;
  TaskBatch& operator=(const TaskBatch&) = delete;
  ~TaskBatch();

  /// At most `Capacity::sequences`. It must live until it is done, has failed or is removed.
  void add(Task& task);
  /// Does nothing if it has left already.
  void remove(Task& task);

  /// Finishes one Step; false if there was none. Throws what `Engine::advance` throws.
  bool advance();

 private:
  template <class Call>
  void guarded(Task& task, SequenceId id, const Call& call);
  uint32_t feed_hungry();

  Engine& engine_;
  std::vector<Task*> tasks_;  ///< By sequence.
  StepCosts costs_;
};

}  // namespace caravan

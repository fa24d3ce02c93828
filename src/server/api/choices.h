#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <vector>

#include "server/api/generation_fields.h"

// What the replies of /v1/completions and /v1/chat/completions have in common.

namespace caravan {

/// The tokens and times of all choices. A prompt counts once, however many choices it has.
struct Usage {
  uint64_t prompt_tokens = 0;
  uint64_t cached_tokens = 0;
  uint64_t new_tokens = 0;
  uint64_t reasoning_tokens = 0;
  uint64_t decode_steps = 0;
  double prompt_seconds = 0;
  double decode_seconds = 0;

  void add(const Generation& generation, bool with_prompt);
};

/// A choice, or what is new of it.
struct ChoicePart {
  Json members;
  std::string logprobs = "null";  ///< As text, which takes a tenth of a Json's memory.
};

/// Sends choices as they come in a stream, or else gathers them into one reply.
class ChoiceReply {
 public:
  /// Starts the stream, if it is one.
  ChoiceReply(const ApiCall& call, const GenerationOrder& order, const char* id_prefix,
              const char* object);

  /// `produce` makes the calls below. If it fails within a stream, that ends with an error event
  /// and without `[DONE]`.
  void run(FunctionRef<void()> produce);

  /// Only in a stream.
  void send_part(size_t index, ChoicePart choice);
  /// The last part of a streamed choice, or a whole one. Adds why it ended.
  void end_choice(size_t index, ChoicePart choice, const Generation& generation, bool called_tools);

  Usage usage;

 private:
  std::string envelope(std::string_view choices, bool with_usage) const;

  const ApiCall& call_;
  const GenerationOrder& order_;
  std::string opening_;
  std::vector<std::string> whole_choices_;
};

}  // namespace caravan

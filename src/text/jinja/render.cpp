#include "text/jinja/render.h"

#include "text/jinja/globals.h"
#include "text/jinja/interpreter.h"
#include "text/jinja/parser.h"

namespace caravan::jinja {

MarkedText render(std::string_view source, std::string_view name, const Dict& variables,
                  const std::tm& local_time) {
  constexpr std::string_view other_template = "give another template with --chat-template";
  if (source.size() > max_source_size.count) {
    fail("{} holds {}, but the limit is {}. Shorten it, or {}.", name,
         to_string(Bytes{source.size()}), to_string(max_source_size), other_template);
  }
  const StepBudget budget;
  uint32_t line = 0;
  std::string_view at_fault = "the syntax";
  try {
    const Body body = parse(source, line);
    at_fault = "the conversation or the template";
    return interpret(body, variables, local_time, line).to_marked_text();
  } catch (const Refusal& refusal) {
    fail("{} refuses this conversation: {}", name, refusal.what());
  } catch (const Error& error) {
    fail_as(error.kind(), "{}, line {}: {}. Correct {}, or {}.", name, line, error.what(), at_fault,
            other_template);
  }
}

}  // namespace caravan::jinja

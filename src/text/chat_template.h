#pragma once

#include <ctime>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "base/units.h"
#include "text/jinja/budget.h"
#include "text/marked_text.h"
#include "text/tokenizer.h"

namespace caravan {

inline constexpr Bytes max_chat_request_size = mebibytes(16);
inline constexpr Bytes max_chat_template_size = jinja::max_source_size;

/// A checked conversation. Immutable and cheap to copy.
struct ChatRequest {
  /// An object of what the template is given: `messages`, `tools`, `add_generation_prompt` and
  /// the members of `chat_template_kwargs`.
  std::shared_ptr<const Json> variables;
};

/// Reads an OpenAI request body, or a bare array of messages. A content's text parts are joined;
/// any other kind of part fails. Errors name `source`.
ChatRequest parse_chat_request(std::string_view json_text, std::string_view source);

/// One question, after a system message if there is one.
ChatRequest single_turn(std::string user, std::optional<std::string> system = std::nullopt);

struct ChatOptions {
  std::optional<std::string> template_text;         ///< Used instead of the model's own.
  std::string template_name = "the chat template";  ///< What errors call it: usually its path.
  std::tm local_time{};                             ///< For `strftime_now`, as from `localtime_r`.
};

/// The prompt, as transformers' `apply_chat_template` writes it. What came from the request is
/// marked literal, so that nobody can type a special token. The template writes BOS if it wants
/// one: encode with `add_special = false`, as transformers does.
MarkedText render_chat(const ChatRequest& request, const Tokenizer& tokenizer,
                       const ChatOptions& options);

}  // namespace caravan

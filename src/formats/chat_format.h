#pragma once

#include <optional>
#include <string>

namespace caravan {

/// A conversation's layout as fixed texts, which is how engines without Jinja describe one.
struct ChatFormat {
  /// What surrounds a message's content.
  struct Turn {
    std::string before;
    std::string after;
  };

  std::string start;
  Turn system;
  Turn user;
  Turn assistant;
  std::optional<Turn> tool;  ///< Without it, a tool's message is refused.
  std::string reply_start;

  /// Stands in for a missing system message.
  std::optional<std::string> default_system;
  /// Replaces the first message's `before` if a system turn has opened it, as `[INST] <<SYS>>`
  /// does.
  std::optional<std::string> after_system;
  /// Replies before the last question lose what precedes their `</think>`.
  bool drop_old_reasoning = false;
};

/// A chat template that renders `format`.
std::string to_jinja(const ChatFormat& format);

/// A chat template that refuses every conversation, giving `reason`.
std::string refusing_jinja(const std::string& reason);

/// For files and flags that name a format without spelling it out.
ChatFormat llama2_chat_format();
ChatFormat llama3_chat_format();
ChatFormat chatml_chat_format();

/// A format in which each message is `before_role`, its role, `after_role`, its content and `end`.
ChatFormat named_role_chat_format(const std::string& before_role, const std::string& after_role,
                                  const std::string& end);

}  // namespace caravan

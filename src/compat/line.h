#pragma once

#include "compat/translate.h"

namespace caravan::compat {

/// Another engine's flag, as it was typed.
struct Given {
  std::string flag;
  std::string value;  ///< Empty if it takes none.

  /// Fails, because the value is not what `expected` describes.
  [[noreturn]] void reject(std::string_view expected) const;
  /// Fails, because it would change the output. `advice` is one or more sentences.
  [[noreturn]] void refuse(std::string_view advice) const;
  /// These reject any other value.
  int whole_number(int least, int most) const;
  std::string choice(std::string_view lowercase_choices) const;
};

/// How far a command line is another engine's.
enum class Kinship {
  flags,    ///< One of Caravan's commands borrows some of its flags.
  command,  ///< It is one of that engine's commands.
  name,     ///< The program was also started under that engine's name.
};

/// Caravan's command line, while it is being made.
class Line {
 public:
  Line(const Surroundings& around, std::string own_command, Kinship nearness)
      : surroundings(around), command(std::move(own_command)), kinship(nearness) {}

  const Surroundings& surroundings;
  std::string command;
  const Kinship kinship;

  /// A flag that goes on as it was typed, whether or not Caravan has it.
  void pass(std::string flag, std::optional<std::string> value = {});
  /// One of Caravan's flags in place of `source`. If the command lacks it, that becomes a note.
  void add(const Given& source, std::string flag, std::optional<std::string> value = {});
  /// A default of the other engine, in place of any earlier one. It is dropped if the flag is
  /// given, or the command lacks it.
  void assume(std::string flag, std::optional<std::string> value = {});

  /// What one of Caravan's flags was last given, under any of its names; defaults aside.
  std::optional<std::string> value(std::string_view flag) const;
  bool has(std::string_view flag) const { return value(flag).has_value(); }
  /// Defaults too.
  void remove(std::string_view flag);

  /// Sets a flag aside under `name`, for an effect that depends on others.
  void keep(std::string name, const Given& given);
  /// The last one of that name, or null.
  const Given* kept(std::string_view name) const;
  std::vector<Given> all_kept(std::string_view name) const;

  void note(const std::string& text);
  /// `reason` is a clause without a full stop.
  void note_no_effect(const Given& given, std::string_view reason);

  /// The defaults that take effect.
  std::vector<std::string> assumed_words() const;
  Translation finish();

 private:
  enum class Origin { passed, added, assumed };
  struct Option {
    Origin origin;
    std::string flag;
    std::optional<std::string> value;
    Given source;

    void append_to(std::vector<std::string>& words) const;
  };

  bool is_flag(const Option& option, std::string_view flag) const;

  std::vector<Option> options_;
  std::vector<std::pair<std::string, Given>> kept_;
  std::vector<std::string> notes_;
};

}  // namespace caravan::compat

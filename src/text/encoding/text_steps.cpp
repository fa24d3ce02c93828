#include "text/encoding/text_steps.h"

#include <cstdint>
#include <optional>

#include "base/error.h"
#include "text/encoding/spelling.h"

namespace caravan {
namespace {

// Whether two neighbouring stretches, each a match or not, stay in one piece.
bool stay_together(SplitStep::Behavior behavior, bool left_matches, bool right_matches) {
  switch (behavior) {
    case SplitStep::Behavior::merged_with_previous: return !left_matches && right_matches;
    case SplitStep::Behavior::merged_with_next: return left_matches && !right_matches;
    case SplitStep::Behavior::contiguous: return left_matches == right_matches;
    default: return false;
  }
}

class TextStepRunner {
 public:
  TextStepRunner(std::span<const TextStep> steps, size_t text_size, const std::string& source,
                 FunctionRef<void(std::string_view)> emit)
      : steps_(steps),
        size_limit_(uint64_t{max_text_growth} * text_size + kibibytes(1).count),
        source_(source),
        emit_(emit) {}

  void run_from(size_t index, TextPiece piece) {
    if (piece.text.empty()) return;
    if (index < steps_.size()) {
      check_growth(piece.text.size());
      return std::visit([&](const auto& step) { apply(step, piece, index + 1); }, steps_[index]);
    }
    emitted_size_ += piece.text.size();
    check_growth(emitted_size_);
    emit_(piece.text);
  }

 private:
  void check_growth(uint64_t size) const {
    if (size <= size_limit_) return;
    fail("{} makes this text over {} times longer before tokenizing it. Correct its normalizer.",
         source_, max_text_growth);
  }

  void apply(const SplitStep& step, TextPiece piece, size_t next) {
    size_t begin = 0;
    size_t end = 0;
    std::optional<bool> last_matches;
    const auto cut = [&] {
      const bool removed = step.behavior == SplitStep::Behavior::removed && last_matches == true;
      if (!removed)
        run_from(next, {piece.text.substr(begin, end - begin), piece.at_start && begin == 0});
      begin = end;
    };
    const auto add_stretch = [&](size_t stretch_end, bool found) {
      const bool matches = found != step.invert;
      if (last_matches && !stay_together(step.behavior, *last_matches, matches)) cut();
      end = stretch_end;
      last_matches = matches;
    };
    step.pattern.for_each_match(piece.text, [&](size_t match_begin, size_t match_end) {
      if (match_begin > end) add_stretch(match_begin, false);
      add_stretch(match_end, true);
    });
    if (end < piece.text.size()) add_stretch(piece.text.size(), false);
    cut();
  }

  void apply(const ReplaceStep& step, TextPiece piece, size_t next) {
    std::string text;
    size_t copied = 0;
    step.pattern.for_each_match(piece.text, [&](size_t begin, size_t end) {
      text.append(piece.text, copied, begin - copied).append(step.replacement);
      check_growth(text.size());
      copied = end;
    });
    text.append(piece.text, copied);
    run_from(next, {text, piece.at_start});
  }

  void apply(const PrefixStep& step, TextPiece piece, size_t next) {
    if ((step.only_at_start && !piece.at_start) ||
        (step.unless_present && piece.text.starts_with(step.prefix))) {
      return run_from(next, piece);
    }
    run_from(next, {std::string(step.prefix).append(piece.text), piece.at_start});
  }

  void apply(UnicodeForm form, TextPiece piece, size_t next) {
    run_from(next, {to_unicode_form(piece.text, form), piece.at_start});
  }

  void apply(LowercaseStep /*step*/, TextPiece piece, size_t next) {
    run_from(next, {to_lowercase(piece.text), piece.at_start});
  }

  void apply(const CharacterMap& map, TextPiece piece, size_t next) {
    std::string text;
    for (std::string_view rest = piece.text; !rest.empty(); check_growth(text.size())) {
      rest.remove_prefix(map.rewrite_start(rest, text));
    }
    run_from(next, {text, piece.at_start});
  }

  void apply(SpellBytesStep /*step*/, TextPiece piece, size_t next) {
    std::string text;
    append_spelled_bytes(text, piece.text);
    run_from(next, {text, piece.at_start});
  }

  std::span<const TextStep> steps_;
  uint64_t size_limit_;
  uint64_t emitted_size_ = 0;
  const std::string& source_;
  FunctionRef<void(std::string_view)> emit_;
};

}  // namespace

TextStep mark_spaces_step() { return ReplaceStep{Regex(" ", "Caravan"), std::string(space_mark)}; }

void run_text_steps(std::span<const TextStep> steps, TextPiece piece, const std::string& source,
                    FunctionRef<void(std::string_view)> emit) {
  TextStepRunner(steps, piece.text.size(), source, emit).run_from(0, piece);
}

}  // namespace caravan

#include "cli/chat/line_editor.h"

#include <histedit.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <exception>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/inert_text.h"
#include "base/utf8.h"
#include "chat/history.h"
#include "cli/chat/keyboard.h"
#include "cli/terminal.h"

namespace caravan {
namespace {

std::wstring widened(std::string_view text) {
  std::wstring wide;
  while (!text.empty()) {
    const Utf8Character character = first_character(text);
    wide += static_cast<wchar_t>(character.code);
    text.remove_prefix(character.length);
  }
  return wide;
}

std::string narrowed(std::wstring_view wide) {
  std::string text;
  for (const wchar_t code : wide) append_utf8(text, static_cast<char32_t>(code));
  return text;
}

/// libedit follows the locale, which in containers and over ssh often knows only ASCII.
class Utf8Locale {
 public:
  Utf8Locale() : earlier_(::uselocale(utf8())) {}
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { ::uselocale(earlier_); }

 private:
  static locale_t utf8() {
    static locale_t neutral = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    static locale_t found = neutral != nullptr ? neutral : ::newlocale(LC_CTYPE_MASK, "", nullptr);
    return found;
  }

  locale_t earlier_;
};

class LineEditor final : public LineSource {
 public:
  LineEditor(std::FILE* screen, std::vector<std::string> commands, std::string history_path)
      : screen_(screen), commands_(std::move(commands)), history_path_(std::move(history_path)) {
    const Utf8Locale locale;
    editor_.reset(el_init("caravan", stdin, screen, screen));
    if (!editor_ || !history_) throw std::bad_alloc();
    HistEventW event{};
    history_w(history_.get(), &event, H_SETSIZE, static_cast<int>(max_history_lines));
    history_w(history_.get(), &event, H_SETUNIQUE, 1);
    configure(editor_.get());
    // Last, since libedit takes the terminal's present mode for the usual one.
    keyboard_.emplace(screen);
    with_history_file([&] {
      for (const std::string& line : read_history(history_path_)) remember(line);
    });
  }

  InputLine read(bool continues) override {
    const Utf8Locale locale;
    prompt_ = continues ? L". " : L"> ";
    keyboard_->begin_reading();
    el_resize(editor_.get());
    int length = 0;
    const wchar_t* typed = el_wgets(editor_.get(), &length);
    keyboard_->end_reading();
    if (typed == nullptr) std::fputc('\n', screen_);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    const bool is_abandoned = std::exchange(is_abandoned_, false);
    if (typed == nullptr) return {InputLine::Kind::end};
    std::string line = narrowed(typed);
    if (line.ends_with('\n')) line.pop_back();
    if (is_abandoned) return {InputLine::Kind::abandoned, line};
    remember(line);
    std::string whole = with_pastes(line);
    if (whole == line) with_history_file([&] { add_to_history(history_path_, line); });
    return {.text = std::move(whole)};
  }

 private:
  static LineEditor& of(EditLine* editor) {
    void* self = nullptr;
    el_wget(editor, EL_CLIENTDATA, &self);
    return *static_cast<LineEditor*>(self);
  }

  // An exception must not pass through libedit.
  template <int (LineEditor::*method)()>
  static unsigned char call(EditLine* editor, wint_t /*key*/) {
    try {
      return (of(editor).*method)();
    } catch (...) {
      of(editor).failure_ = std::current_exception();
      return CC_EOF;
    }
  }

  static int read_key(EditLine* editor, wchar_t* key) {
    if (call<&LineEditor::await_key>(editor, 0) != CC_NORM) return 0;
    *key = static_cast<wchar_t>(of(editor).key_);
    return 1;
  }

  template <int (LineEditor::*method)()>
  void bind(const wchar_t* name, const wchar_t* keys) {
    el_wset(editor_.get(), EL_ADDFN, name, name, call<method>);
    el_wset(editor_.get(), EL_BIND, keys, name, nullptr);
  }

  void configure(EditLine* editor) {
    el_wset(editor, EL_CLIENTDATA, this);
    el_wset(
        editor, EL_PROMPT, +[](EditLine* asking) { return of(asking).prompt_; });
    el_wset(editor, EL_GETCFN, read_key);
    el_wset(editor, EL_HIST, history_w, history_.get());
    el_wset(editor, EL_EDITOR, L"emacs");
    for (const auto& [keys, action] : {std::pair(L"^R", L"em-inc-search-prev"),
                                       {L"^W", L"ed-delete-prev-word"},
                                       {L"\x1b[1~", L"ed-move-to-beg"},
                                       {L"\x1b[4~", L"ed-move-to-end"},
                                       {L"\x1b[3~", L"ed-delete-next-char"},
                                       {L"\x1b[1;5C", L"em-next-word"},
                                       {L"\x1b[1;5D", L"ed-prev-word"}}) {
      el_wset(editor, EL_BIND, keys, action, nullptr);
    }
    el_source(editor, nullptr);
    // Ctrl-C and Ctrl-Z arrive as keys, and a pasted CRLF as it is.
    el_wset(editor, EL_SETTY, L"-d", L"-isig", L"-inlcr", L"-icrnl", nullptr);
    bind<&LineEditor::abandon>(L"caravan-abandon", L"^C");
    bind<&LineEditor::suspend>(L"caravan-suspend", L"^Z");
    bind<&LineEditor::complete>(L"caravan-complete", L"^I");
    bind<&LineEditor::break_line>(L"caravan-break-line", L"\x1b\r");
    bind<&LineEditor::paste>(L"caravan-paste", Keyboard::paste_start);
  }

  int await_key() {
    if (failure_) return CC_EOF;
    std::optional<char32_t> key;
    while (!(key = keyboard_->read_briefly())) follow_size();
    key_ = *key;
    return key_ == Keyboard::end_of_input ? CC_EOF : CC_NORM;
  }

  void follow_size() {
    winsize size{};
    ::ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    const winsize earlier = std::exchange(size_, size);
    if (earlier.ws_col != 0 && earlier.ws_col != size.ws_col) el_resize(editor_.get());
  }

  std::wstring_view line() const {
    const LineInfoW& info = *el_wline(editor_.get());
    return {info.buffer, info.lastchar};
  }

  int insert(std::string_view text) {
    el_winsertstr(editor_.get(), widened(text).c_str());
    return CC_REFRESH;
  }

  int break_line() { return insert("\n"); }

  int abandon() {
    is_abandoned_ = true;
    el_cursor(editor_.get(), static_cast<int>(line().size()));
    el_wpush(editor_.get(), L"\r");
    return CC_CURSOR;
  }

  int suspend() {
    keyboard_->suspend();
    el_wset(editor_.get(), EL_REFRESH);
    return CC_NORM;
  }

  int complete() {
    const std::string typed = narrowed(line());
    if (!typed.starts_with('/')) return insert("\t");
    const auto fits = [&](const std::string& command) { return command.starts_with(typed); };
    if (std::ranges::count_if(commands_, fits) != 1) return CC_ERROR;
    el_cursor(editor_.get(), static_cast<int>(line().size()));
    return insert(std::ranges::find_if(commands_, fits)->substr(typed.size()) + " ");
  }

  // libedit cannot scroll, so a label stands for a paste that may not fit on the screen.
  int paste() {
    constexpr size_t most_shown_bytes = 800;
    constexpr size_t most_shown_lines = 10;
    std::string text = keyboard_->read_paste();
    const size_t lines = std::ranges::count(text, '\n') + (text.ends_with('\n') ? 0 : 1);
    if (text.size() <= most_shown_bytes && lines <= most_shown_lines && text == inert_text(text)) {
      return insert(text);
    }
    const std::string label = fmt::format("[paste {}: {} line{}, {}]", pastes_.size() + 1, lines,
                                          lines == 1 ? "" : "s", to_string(Bytes{text.size()}));
    pastes_[label] = std::move(text);
    return insert(label);
  }

  std::string with_pastes(std::string_view line) const {
    std::string whole;
    while (!line.empty()) {
      const auto paste = line[0] == '['
                             ? pastes_.find(std::string(line.substr(0, line.find(']') + 1)))
                             : pastes_.end();
      whole += paste == pastes_.end() ? line.substr(0, 1) : paste->second;
      line.remove_prefix(paste == pastes_.end() ? 1 : paste->first.size());
    }
    return whole;
  }

  void remember(const std::string& line) {
    HistEventW event{};
    if (!line.empty()) history_w(history_.get(), &event, H_ENTER, widened(line).c_str());
  }

  template <class Use>
  void with_history_file(const Use& use) {
    try {
      if (!history_path_.empty()) use();
    } catch (const Error& error) {
      print_note(fmt::format("note: this chat's history is not kept: {}", error.what()));
      history_path_.clear();
    }
  }

  std::FILE* screen_;
  std::vector<std::string> commands_;
  std::string history_path_;
  std::unique_ptr<HistoryW, void (*)(HistoryW*)> history_{history_winit(), history_wend};
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor_{nullptr, el_end};
  std::optional<Keyboard> keyboard_;
  std::map<std::string, std::string> pastes_;  ///< By their labels.
  const wchar_t* prompt_ = L"";
  winsize size_{};
  char32_t key_ = 0;
  bool is_abandoned_ = false;
  std::exception_ptr failure_;
};

}  // namespace

std::unique_ptr<LineSource> make_line_editor(std::vector<std::string> commands,
                                             std::string history_path) {
  std::FILE* screen = ::isatty(STDERR_FILENO) != 0 ? stderr : stdout;
  if (::isatty(STDIN_FILENO) == 0 || ::isatty(::fileno(screen)) == 0) return nullptr;
  return std::make_unique<LineEditor>(screen, std::move(commands), std::move(history_path));
}

}  // namespace caravan

#include "text/jinja/globals.h"

#include <algorithm>
#include <array>

#include "base/utf8.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/repr.h"

namespace caravan::jinja {
namespace {

constexpr size_t max_refusal_length = 600;

Value make_range(const Arguments& arguments) {
  auto [start, stop, step] = arguments.bind({{"start"}, {"stop", 0}, {"step", 1}});
  if (arguments.positional.size() == 1) std::swap(start, stop);
  const int64_t end = stop.integer();
  const int64_t stride = step.integer();
  if (stride == 0) fail("the step of a range is zero");
  Values items;
  for (int64_t number = start.integer(); stride > 0 ? number < end : number > end;) {
    if (items.size() == max_range_length)
      fail("a range is longer than the limit of {} items", max_range_length);
    items.emplace_back(number);
    if (__builtin_add_overflow(number, stride, &number)) break;
  }
  return {std::move(items), Kind::range};
}

Dict dict_from(const Arguments& arguments) {
  const Value source = Arguments{arguments.positional}.only({"iterable", Values()});
  source.require_defined();
  Dict dict;
  for (const Value& item : collect(source.is(Kind::dict) ? call_method(source, "items") : source)) {
    const Values pair = unpack(item, 2);
    dict.set(pair[0], pair[1]);
  }
  for (const Dict::Entry& keyword : arguments.keywords) dict.set(keyword.key, keyword.value);
  return dict;
}

class DictType final : public Object {
 public:
  std::string_view type_name() const override { return "type"; }
  bool callable() const override { return true; }
  Value call(const Arguments& arguments) override { return dict_from(arguments); }

  std::optional<Value> attribute(const Value& /*self*/, std::string_view name) override {
    return name == "fromkeys" ? find_attribute(Dict(), name) : std::nullopt;
  }
};

class Cycler final : public Object {
 public:
  explicit Cycler(Values items) : items_(std::move(items)) {}

  std::string_view type_name() const override { return "Cycler"; }

  std::optional<Value> attribute(const Value& self, std::string_view name) override {
    if (name == "current") return items_[position_];
    if (name != "next" && name != "reset") return std::nullopt;
    const auto advance = [this, self, reset = name == "reset"](const Arguments& arguments) {
      arguments.expect_none();
      const size_t previous = std::exchange(position_, reset ? 0 : (position_ + 1) % items_.size());
      return reset ? nullptr : items_[previous];
    };
    return make_function(advance, self.nesting());
  }

 private:
  Values items_;
  size_t position_ = 0;
};

Value make_cycler(const Arguments& arguments) {
  if (arguments.positional.empty()) fail("cycler() needs at least one item");
  return Value(make_metered<Cycler>(arguments.positional), arguments.nesting());
}

Value make_joiner(const Arguments& arguments) {
  const auto next = [separator = arguments.only({"sep", ", "}),
                     used = false](const Arguments& none) mutable {
    none.expect_none();
    return std::exchange(used, true) ? separator : "";
  };
  return make_function(next, arguments.nesting());
}

Value raise_exception(const Arguments& arguments) {
  throw Refusal(printable(to_text(arguments.only({"message"})).view(), max_refusal_length));
}

/// `directive` is such as "%d" or "%-d". Like Python's `datetime.now()`, the time has no zone.
std::string format_time_field(const std::string& directive, const std::tm& time) {
  if (directive == "%z" || directive == "%Z") return "";
  if (directive == "%f") return "000000";
  spend(16);
  std::array<char, 128> field{};
  const size_t size = std::strftime(field.data(), field.size(), directive.c_str(), &time);
  return repair_utf8({field.data(), size});
}

Value format_time(const Text& pattern, const std::tm& time) {
  const std::string_view text = pattern.view();
  Text result;
  for (size_t copied = 0; copied < text.size();) {
    const size_t begin = std::min(text.find('%', copied), text.size());
    result.append(pattern, copied, begin);
    const size_t letter = text.find_first_not_of("-_^#EO0123456789", begin + 1);
    copied = letter < text.size() ? character_at(text, letter).end : text.size();
    spend_on_bytes(copied - begin);
    result += format_time_field(std::string(text.substr(begin, copied - begin)), time);
  }
  return result;
}

}  // namespace

void Namespace::set(const Value& name, Value value) {
  if (name.is_string() && name.view().starts_with('_')) {
    fail("a namespace may not hold '{}', which starts with an underscore", printable(name.view()));
  }
  attributes_.set(name, std::move(value));
}

Text Namespace::repr() const {
  Text text("<Namespace ");
  text += jinja::repr(attributes_);
  text += ">";
  return text;
}

std::optional<Value> Namespace::attribute(const Value& /*self*/, std::string_view name) {
  const Value* value = attributes_.find_name(name);
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

Globals::Globals(const std::tm& local_time) {
  functions_.set("cycler", make_function(make_cycler));
  functions_.set("dict", Value(make_metered<DictType>()));
  functions_.set("joiner", make_function(make_joiner));
  functions_.set("namespace", make_function([this](const Arguments& arguments) {
                   return make_namespace(arguments);
                 }));
  functions_.set("raise_exception", make_function(raise_exception));
  functions_.set("range", make_function(make_range));
  functions_.set("strftime_now", make_function([local_time](const Arguments& arguments) {
                   return format_time(arguments.only({"format"}).text(), local_time);
                 }));
}

Value Globals::make_namespace(const Arguments& arguments) {
  Namespace& created = namespaces_.emplace_back();
  for (const Dict::Entry& entry : dict_from(arguments)) created.set(entry.key, entry.value);
  return Value(std::shared_ptr<Object>(std::shared_ptr<void>(), &created));
}

}  // namespace caravan::jinja

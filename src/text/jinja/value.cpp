#include "text/jinja/value.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/error.h"

namespace caravan::jinja {
namespace {

class Function final : public Object {
 public:
  explicit Function(std::function<Value(const Arguments&)> body) : body_(std::move(body)) {}

  std::string_view type_name() const override { return "function"; }
  bool callable() const override { return true; }
  Value call(const Arguments& arguments) override { return body_(arguments); }

 private:
  std::function<Value(const Arguments&)> body_;
};

class Generator final : public Object {
 public:
  explicit Generator(Iterator next) : next_(std::move(next)) {}

  std::string_view type_name() const override { return "generator"; }
  Iterator* iterator() override { return &next_; }

 private:
  Iterator next_;
};

}  // namespace

Value::Value() = default;
Value::Value(std::nullptr_t /*none*/) : kind_(Kind::none) {}
Value::Value(bool truth) : kind_(Kind::boolean), integer_(truth ? 1 : 0) {}
Value::Value(double number) : kind_(Kind::real), integer_(std::bit_cast<int64_t>(number)) {}
Value::Value(const char* template_text) : Value(Text(template_text)) {}
Value::Value(Text text, Kind kind) : kind_(kind), payload_(make_metered<Text>(std::move(text))) {}

Value::Value(Values items, Kind kind) : kind_(kind) {
  spend(items.size() / 2);
  for (const Value& item : items) enclose(item.nesting_);
  payload_ = make_metered<Values>(std::move(items));
}

Value::Value(Dict dict) : kind_(Kind::dict) {
  spend(dict.size());
  for (const Dict::Entry& entry : dict) enclose(std::max(entry.key.nesting_, entry.value.nesting_));
  payload_ = make_metered<Dict>(std::move(dict));
}

Value::Value(std::shared_ptr<Object> object, uint32_t nesting)
    : kind_(Kind::object), payload_(std::move(object)) {
  enclose(nesting);
}

Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value::~Value() = default;

Value& Value::operator=(Value other) noexcept {
  kind_ = other.kind_;
  nesting_ = other.nesting_;
  integer_ = other.integer_;
  payload_.swap(other.payload_);
  return *this;
}

Value Value::undefined(std::string_view reason) {
  spend(4);
  return {Text(reason), Kind::undefined};
}

Value Value::from_unsigned(uint64_t number) {
  Value value(number);
  if (value.integer_ < 0) value.kind_ = Kind::huge_integer;
  return value;
}

Value Value::pair(Value first, Value second, Kind kind) {
  return {Values{std::move(first), std::move(second)}, kind};
}

int64_t Value::integer() const {
  if (!is_integer()) reject(is(Kind::huge_integer) ? "an integer below 2^63" : "an integer");
  return integer_;
}

double Value::real() const {
  if (!is_number()) reject("a number");
  if (is(Kind::huge_integer)) return static_cast<double>(static_cast<uint64_t>(integer_));
  return is(Kind::real) ? std::bit_cast<double>(integer_) : static_cast<double>(integer_);
}

const Text& Value::text() const {
  if (!is_string()) reject("a string");
  return *static_cast<const Text*>(payload_.get());
}

const Values& Value::items() const {
  if (!has_items()) reject("a list");
  return *static_cast<const Values*>(payload_.get());
}

const Dict& Value::dict() const {
  if (!is(Kind::dict)) reject("a mapping");
  return *static_cast<const Dict*>(payload_.get());
}

Object& Value::object() const {
  if (!is(Kind::object)) reject("an object");
  return *static_cast<Object*>(payload_.get());
}

std::string Value::integer_digits() const {
  return is(Kind::huge_integer) ? std::to_string(static_cast<uint64_t>(integer_))
                                : std::to_string(integer());
}

bool Value::truthy() const {
  if (is_number()) return real() != 0;
  if (is_string()) return !text().empty();
  if (has_items()) return !items().empty();
  return is(Kind::dict) ? dict().size() != 0 : is(Kind::object);
}

bool Value::same_as(const Value& other) const {
  return kind_ == other.kind_ && integer_ == other.integer_ && payload_ == other.payload_;
}

std::string_view Value::type_name() const {
  static constexpr std::array<std::string_view, static_cast<size_t>(Kind::object)> names = {
      "Undefined", "NoneType", "bool",  "int",   "int",       "float",       "str",        "Markup",
      "list",      "tuple",    "tuple", "range", "dict_keys", "dict_values", "dict_items", "dict"};
  return is(Kind::object) ? object().type_name() : names[static_cast<size_t>(kind_)];
}

void Value::require_defined() const {
  if (!is(Kind::undefined)) return;
  fail("{}", payload_ ? static_cast<const Text*>(payload_.get())->view() : "a value is undefined");
}

void Value::reject(std::string_view expected) const {
  require_defined();
  fail("found a value of type '{}' where {} is needed", type_name(), expected);
}

void Value::enclose(uint32_t inner_nesting) {
  if (inner_nesting >= max_value_nesting) {
    fail("a value nests deeper than the limit of {} levels", max_value_nesting);
  }
  nesting_ = std::max(nesting_, inner_nesting + 1);
}

Text Object::repr() const { return Text(fmt::format("<{} object>", type_name())); }

std::optional<Value> Object::attribute(const Value& /*self*/, std::string_view /*name*/) {
  return std::nullopt;
}

Value Object::call(const Arguments& /*arguments*/) {
  fail("a value of type '{}' cannot be called", type_name());
}

Value make_function(std::function<Value(const Arguments&)> body, uint32_t nesting) {
  return Value(make_metered<Function>(std::move(body)), nesting);
}

Value make_generator(Iterator next, uint32_t nesting) {
  return Value(make_metered<Generator>(std::move(next)), nesting);
}

}  // namespace caravan::jinja

#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "text/jinja/text.h"

namespace caravan::jinja {

class Dict;
class Object;
class Value;
struct Arguments;

using Values = MeteredVector<Value>;

enum class Kind : uint8_t {
  undefined,
  none,
  boolean,
  integer,
  huge_integer,  ///< From 2^63 on, as bounds in JSON schemas are: printed and compared, no more.
  real,
  string,
  markup,  ///< A string that `safe` or `escape` has declared to be HTML.
  list,
  tuple,
  group,  ///< The tuple that `groupby` makes, whose two items have names.
  range,
  dict_keys,
  dict_values,
  dict_items,
  dict,
  object,
};

/// A Python value, cheap to copy. As in Jinja's immutable sandbox no list or dict ever changes,
/// so none can contain itself; `max_value_nesting` bounds the recursion that frees one.
class Value {
 public:
  /// Undefined.
  Value();
  Value(std::nullptr_t none);
  Value(bool truth);
  template <std::integral Integer>
  Value(Integer number) : kind_(Kind::integer), integer_(static_cast<int64_t>(number)) {}
  Value(double number);
  Value(const char* template_text);
  Value(Text text, Kind kind = Kind::string);
  Value(Values items, Kind kind = Kind::list);
  Value(Dict dict);
  /// `nesting` is the greatest among the values that the object owns.
  explicit Value(std::shared_ptr<Object> object, uint32_t nesting = 0);
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(Value other) noexcept;
  ~Value();

  /// `reason` becomes the error if the value is used as more than empty text or an empty list.
  static Value undefined(std::string_view reason);
  static Value from_unsigned(uint64_t number);
  static Value pair(Value first, Value second, Kind kind = Kind::tuple);

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  /// True and False count, as in Python.
  bool is_integer() const { return is(Kind::boolean) || is(Kind::integer); }
  bool is_number() const { return kind_ >= Kind::boolean && kind_ <= Kind::real; }
  bool is_string() const { return is(Kind::string) || is(Kind::markup); }
  bool is_tuple() const { return is(Kind::tuple) || is(Kind::group); }
  bool is_dict_view() const { return kind_ >= Kind::dict_keys && kind_ <= Kind::dict_items; }
  bool has_items() const { return kind_ >= Kind::list && kind_ <= Kind::dict_items; }

  /// Each fails if the value is of another kind.
  int64_t integer() const;
  double real() const;  ///< Of any number.
  const Text& text() const;
  std::string_view view() const { return text().view(); }
  const Values& items() const;
  const Dict& dict() const;
  Object& object() const;

  std::string integer_digits() const;
  bool truthy() const;
  /// Python's `is`.
  bool same_as(const Value& other) const;
  uint32_t nesting() const { return nesting_; }
  /// Python's name for the type.
  std::string_view type_name() const;

  void require_defined() const;
  /// Fails because this is not `expected`, which reads like "a string".
  [[noreturn]] void reject(std::string_view expected) const;

 private:
  void enclose(uint32_t inner_nesting);

  Kind kind_ = Kind::undefined;
  uint32_t nesting_ = 0;
  int64_t integer_ = 0;  ///< Or the bits of any other number.
  std::shared_ptr<void> payload_;
};

/// Keys keep the order of their first insertion.
class Dict {
 public:
  struct Entry {
    Value key;
    Value value;
  };

  /// Null if it is missing. Fails if `key` is of a kind that Python cannot hash.
  const Value* find(const Value& key) const;
  const Value* find_name(std::string_view name) const;
  void set(Value key, Value value);

  size_t size() const { return entries_.size(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  size_t position_of(FunctionRef<uint64_t()> hash, FunctionRef<bool(const Value&)> matches) const;
  size_t position_of(const Value& key) const;
  void index(size_t position);

  MeteredVector<Entry> entries_;
  /// A hash table of positions plus 1; empty while entries are few.
  MeteredVector<uint32_t> slots_;
};

/// Yields each item once, then nothing for ever.
using Iterator = std::function<std::optional<Value>()>;

/// Whatever is not plain data: functions, macros, generators, namespaces, `loop`.
class Object {
 public:
  virtual ~Object() = default;

  virtual std::string_view type_name() const = 0;
  virtual Text repr() const;
  /// `self` is the value that holds this object.
  virtual std::optional<Value> attribute(const Value& self, std::string_view name);
  virtual bool callable() const { return false; }
  virtual Value call(const Arguments& arguments);
  /// Null unless this is a generator.
  virtual Iterator* iterator() { return nullptr; }
};

template <class T, class... Args>
std::shared_ptr<T> make_metered(Args&&... args) {
  return std::allocate_shared<T>(Metered<T>(), std::forward<Args>(args)...);
}

/// `nesting` is the greatest among the values that the callable captures.
Value make_function(std::function<Value(const Arguments&)> body, uint32_t nesting = 0);
/// Like Python's: always true, without a length, and empty once it has been read.
Value make_generator(Iterator next, uint32_t nesting);

}  // namespace caravan::jinja

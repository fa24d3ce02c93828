#pragma once

#include <ctime>
#include <list>

#include "base/error.h"
#include "text/jinja/value.h"

namespace caravan::jinja {

/// What `raise_exception` throws: the template works, and objects to its input.
class Refusal : public Error {
 public:
  explicit Refusal(const std::string& message) : Error(ErrorKind::bad_input, message) {}
};

/// The one thing whose contents a template may change.
class Namespace final : public Object {
 public:
  void set(const Value& name, Value value);

  std::string_view type_name() const override { return "Namespace"; }
  Text repr() const override;
  std::optional<Value> attribute(const Value& self, std::string_view name) override;

 private:
  Dict attributes_;
};

/// The functions that Jinja and transformers give every template. It must outlive their results.
class Globals {
 public:
  explicit Globals(const std::tm& local_time);
  Globals(const Globals&) = delete;

  const Value* find(std::string_view name) const { return functions_.find_name(name); }

 private:
  Value make_namespace(const Arguments& arguments);

  // Values only point to these. If they owned them, a namespace that held itself would leak.
  std::list<Namespace, Metered<Namespace>> namespaces_;
  Dict functions_;
};

}  // namespace caravan::jinja

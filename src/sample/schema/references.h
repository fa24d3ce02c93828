#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "sample/schema/schema.h"

namespace caravan::grammar {

/// Follows `$ref` within one schema, which must outlive it.
class SchemaReferences {
 public:
  SchemaReferences(const Json& root, Effort& effort) : root_(root), effort_(effort) {}

  /// Fails, naming `path`, if the reference leads to another document or to nothing.
  const Json& target(std::string_view reference, const std::string& path);
  void note_inner_id(std::string path) { inner_id_ = std::move(path); }
  /// Fails if there were both references and an inner `$id`, which would change what they mean.
  void check_ids() const;

 private:
  using Names = std::map<std::string_view, const Json*>;

  const Json* member(const Json& object, std::string_view name);
  const Json* pointed_at(std::string_view pointer);
  const Json* anchored(std::string_view anchor);

  const Json& root_;
  Effort& effort_;
  std::map<const Json*, Names> members_;  ///< A Json finds a key only in linear time.
  std::optional<Names> anchors_;
  bool has_references_ = false;
  std::optional<std::string> inner_id_;
};

/// Fails if the schemas that speak of one value form a ring, or too long a chain.
void check_chains(const SchemaStore& store);

}  // namespace caravan::grammar

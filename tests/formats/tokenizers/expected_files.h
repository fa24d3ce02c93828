#pragma once

#include <nlohmann/json.hpp>

#include <map>
#include <string>

#include "base/json.h"
#include "formats/tokenizers/read_tokenizer.h"
#include "os/files.h"

namespace caravan {

/// A file that tests/oracles/tokenizer_cases.py or pre_tokenizers.py made.
inline std::string expected_tokenizer_file(const std::string& name) {
  return read_file("tests/expected/tokenizers/" + name, mebibytes(1));
}

inline Json expected_tokenizer_cases(const std::string& name) {
  return parse_json(expected_tokenizer_file(name), name);
}

/// A patch replaces whole members of a tokenizer.json, except that it updates the model.
inline std::string patched_tokenizer_json(Json base, const Json& patch) {
  Json model = base["model"];
  model.update(patch.value("model", Json::object()));
  base.update(patch);
  base["model"] = model;
  return base.dump();
}

inline Tokenizer read_tokenizer_from(const std::map<std::string, std::string>& files) {
  return read_tokenizer(*memory_folder("model", files));
}

}  // namespace caravan

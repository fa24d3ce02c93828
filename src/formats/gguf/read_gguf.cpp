#include "formats/gguf/read_gguf.h"

#include "base/utf8.h"
#include "formats/gguf/spec_keys.h"
#include "formats/gguf/tensor_layout.h"
#include "formats/gguf/vocabulary_keys.h"

namespace caravan::gguf {
namespace {

constexpr uint32_t max_part_count = 4096;

/// The files of one model: `NAME-00001-of-00003.gguf` and so on, or a single one of any name.
/// Each has some of the tensors, and the first has the keys.
class Parts {
 public:
  Parts(const Folder& folder, const std::string& file)
      : folder_(folder),
        file_(file),
        given_(read_header(folder.open(file))),
        count_(std::max(given_.keys.count("split.count").value_or(1), 1U)),
        given_index_(count_ > 1 ? given_.keys.required(&Metadata::count, "split.no") : 0) {
    if (count_ > max_part_count || given_index_ >= count_) {
      fail_damaged(given_.keys.source(),
                   "it claims to be part {} of {}, and at most {} are allowed",
                   uint64_t{given_index_} + 1, count_, max_part_count);
    }
  }

  uint32_t count() const { return count_; }

  Header header(uint32_t index) const {
    if (index == given_index_) return given_;
    const std::string name = file_name(index);
    const auto file = folder_.find(name);
    if (!file) {
      fail("{}: part {} of {} is missing. Download {} into the same folder.", given_.keys.source(),
           index + 1, count_, printable(name, 1024));
    }
    Header part = read_header(file);
    if (part.keys.count("split.no") != index || part.keys.count("split.count") != count_) {
      fail("{}: by its content this is not part {} of {}. Download all parts again.", file->name(),
           index + 1, count_);
    }
    return part;
  }

 private:
  std::string numbering(uint32_t index) const {
    return fmt::format("-{:05}-of-{:05}", index + 1, count_);
  }

  std::string file_name(uint32_t index) const {
    const std::string own = numbering(given_index_);
    const size_t place = file_.rfind(own);
    if (place == std::string::npos) {
      fail(
          "{}: this is part {} of {}, and the others are found by name. Give it back its name, "
          "which ends in {}.gguf.",
          given_.keys.source(), given_index_ + 1, count_, own);
    }
    return std::string(file_).replace(place, own.size(), numbering(index));
  }

  const Folder& folder_;
  std::string file_;
  Header given_;
  uint32_t count_;
  uint32_t given_index_;
};

const Architecture& architecture_of(const Metadata& keys) {
  const std::string type = keys.text("general.type").value_or("model");
  if (type != "model") {
    fail(
        "{}: this is a file of the type \"{}\", which only goes with a model. Give the model's own "
        "file.",
        keys.source(), printable(type));
  }
  return find_architecture(keys.required(&Metadata::text, "general.architecture"), keys.source());
}

Tensors tensors_of_all(const Parts& parts, const Header& first) {
  Tensors tensors;
  for (uint32_t index = 0; index < parts.count() && tensors.size() <= max_tensor_count; ++index) {
    add_stored_tensors(index == 0 ? first : parts.header(index), tensors);
  }
  const uint64_t listed = parts.count() > 1
                              ? first.keys.required(&Metadata::count, "split.tensors.count")
                              : tensors.size();
  if (tensors.size() != listed || listed > max_tensor_count) {
    fail(
        "{}: its parts hold {} tensors, but should hold {} (at most {}). Download all parts again.",
        first.keys.source(), tensors.size(), listed, max_tensor_count);
  }
  return tensors;
}

Tokenizer tokenizer_of(const Metadata& keys) {
  if (!has_vocabulary(keys)) {
    fail(
        "{}: this file has no tokenizer. Convert or quantize the model again, with its tokenizer "
        "beside it.",
        keys.source());
  }
  return make_tokenizer(read_vocabulary(keys));
}

}  // namespace
}  // namespace caravan::gguf

namespace caravan {

Checkpoint read_gguf(const Folder& folder, const std::string& file) {
  const gguf::Parts parts(folder, file);
  const gguf::Header first = parts.header(0);
  Checkpoint checkpoint{.source = first.keys.source(),
                        .format = fmt::format("GGUF v{}", first.version),
                        .end_tokens = gguf::read_more_end_tokens(first.keys)};
  if (gguf::has_vocabulary(first.keys)) {
    checkpoint.read_tokenizer = [keys = first.keys] { return gguf::tokenizer_of(keys); };
  }
  if (parts.count() == 1 && first.tensors.empty() && checkpoint.read_tokenizer) return checkpoint;

  const gguf::Architecture& architecture = gguf::architecture_of(first.keys);
  gguf::Tensors tensors = gguf::tensors_of_all(parts, first);
  checkpoint.spec = gguf::read_spec(architecture, first.keys, tensors);
  checkpoint.tensors =
      gguf::canonical_tensors(architecture, checkpoint.spec, std::move(tensors), checkpoint.source);
  return checkpoint;
}

Tokenizer read_gguf_tokenizer(const Folder& folder, const std::string& file) {
  return gguf::tokenizer_of(gguf::Parts(folder, file).header(0).keys);
}

}  // namespace caravan

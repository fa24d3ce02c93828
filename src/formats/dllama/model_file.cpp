#include "formats/dllama/model_file.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "formats/dllama/model_header.h"
#include "formats/dllama/tokenizer_file.h"

namespace caravan::dllama {
namespace {

/// Where a tensor lies. The file has no directory: the order of its tensors is all their naming.
struct Placement {
  std::string name;
  Tensor shape;
  uint64_t offset = 0;
  uint64_t expert_stride = 0;  ///< Bytes from one expert's matrix to the next one's.
};

/// The places of all tensors, supposing that the matrices are of one type.
class FileLayout {
 public:
  FileLayout(const ModelHeader& header, WeightType type)
      : spec_(header.spec), type_(type), end_(header.size_bytes) {
    add("token_embd", {WeightType::f32, spec_.vocabulary_size, spec_.width});
    for (uint32_t layer = 0; layer < spec_.layer_count; ++layer) {
      const std::string prefix = fmt::format("blk.{}.", layer);
      if (header.first_generation) add_norms(prefix);
      add_attention(prefix);
      add_feed_forward(prefix);
      if (!header.first_generation) add_norms(prefix);
    }
    add("output_norm", {WeightType::f32, 1, spec_.width});
    // llama2.c kept its rope tables here.
    if (header.first_generation) end_ += uint64_t{4} * spec_.trained_context * spec_.head_size;
    add("output", {type_, spec_.vocabulary_size, spec_.width});
  }

  WeightType type() const { return type_; }
  uint64_t file_bytes() const { return end_; }
  const std::vector<Placement>& placements() const { return placements_; }

  bool rows_are_whole_blocks() const {
    return std::ranges::all_of(placements_, [](const Placement& placement) {
      return placement.shape.columns % info(placement.shape.type).block_values == 0;
    });
  }

 private:
  void add(const std::string& name, const Tensor& shape) {
    placements_.push_back({name + ".weight", shape, end_});
    end_ += shape.size().count;
  }

  void add_attention(const std::string& prefix) {
    const uint32_t query_width = spec_.head_count * spec_.head_size;
    const uint32_t kv_width = spec_.kv_head_count * spec_.head_size;
    add(prefix + "attn_q", {type_, query_width, spec_.width});
    add(prefix + "attn_k", {type_, kv_width, spec_.width});
    add(prefix + "attn_v", {type_, kv_width, spec_.width});
    add(prefix + "attn_output", {type_, spec_.width, query_width});
  }

  void add_feed_forward(const std::string& prefix) {
    const uint32_t experts = spec_.expert_count;
    if (experts > 0) add(prefix + "ffn_gate_inp", {WeightType::f32, experts, spec_.width});
    const char* suffix = experts > 0 ? "_exps" : "";
    const uint64_t start = end_;
    add(prefix + "ffn_gate" + suffix, {type_, spec_.ffn_width, spec_.width});
    add(prefix + "ffn_down" + suffix, {type_, spec_.width, spec_.ffn_width});
    add(prefix + "ffn_up" + suffix, {type_, spec_.ffn_width, spec_.width});
    if (experts == 0) return;
    // Each further expert repeats these three.
    const uint64_t stride = end_ - start;
    for (Placement& placement : std::span(placements_).last(3)) {
      placement.shape.matrices = experts;
      placement.expert_stride = stride;
    }
    end_ = start + experts * stride;
  }

  void add_norms(const std::string& prefix) {
    if (spec_.family != "llama") {
      add(prefix + "attn_q_norm", {WeightType::f32, 1, spec_.head_size});
      add(prefix + "attn_k_norm", {WeightType::f32, 1, spec_.head_size});
    }
    add(prefix + "attn_norm", {WeightType::f32, 1, spec_.width});
    add(prefix + "ffn_norm", {WeightType::f32, 1, spec_.width});
  }

  ModelSpec spec_;
  WeightType type_;
  uint64_t end_;
  std::vector<Placement> placements_;
};

/// The layout that ends where the file does.
FileLayout find_layout(const ModelHeader& header, const ByteSource& file) {
  std::string expected;
  uint64_t largest = 0;
  for (const WeightType type : weight_types_by_code) {
    if (header.weight_type.value_or(type) != type) continue;
    FileLayout layout(header, type);
    if (!layout.rows_are_whole_blocks()) continue;
    if (layout.file_bytes() == file.size()) return layout;
    largest = std::max(largest, layout.file_bytes());
    expected += fmt::format("{}{} in {}", expected.empty() ? "" : " or ", layout.file_bytes(),
                            info(type).name);
  }
  if (expected.empty()) {
    fail("{} is damaged: its widths are not multiples of 32, as {} needs. Convert it again.",
         file.name(), info(header.weight_type.value_or(WeightType::q4_0)).name);
  }
  fail(
      "{} is {}: it has {} bytes, but its header calls for {}. Download it again; if it came in "
      "parts, join each of them once, in order.",
      file.name(), file.size() < largest ? "incomplete" : "too long", file.size(), expected);
}

Tensor placed_tensor(const Placement& placement, const std::shared_ptr<const ByteSource>& file) {
  const Tensor& shape = placement.shape;
  std::vector<Tensor> matrices;
  matrices.reserve(shape.matrices);
  for (uint32_t expert = 0; expert < shape.matrices; ++expert) {
    matrices.push_back(stored_tensor({shape.type, shape.rows, shape.columns}, file,
                                     placement.offset + expert * placement.expert_stride));
  }
  return matrices.size() == 1 ? matrices.front() : stack_matrices(std::move(matrices));
}

}  // namespace

bool is_model_file(const ByteSource& file) {
  if (has_model_magic(file)) return true;
  try {
    find_layout(read_model_header(file), file);
    return true;
  } catch (const Error&) {
    return false;
  }
}

Checkpoint open_model_file(const std::shared_ptr<const Folder>& folder, const std::string& name) {
  const auto file = folder->open(name);
  const ModelHeader header = read_model_header(*file);
  const FileLayout layout = find_layout(header, *file);
  Checkpoint checkpoint{
      .source = file->name(),
      .format = fmt::format("distributed-llama ({})", info(layout.type()).name),
      .spec = header.spec,
      .read_tokenizer = tokenizer_beside(folder, name, header.spec.vocabulary_size)};
  for (const Placement& placement : layout.placements()) {
    Tensor tensor = placed_tensor(placement, file);
    const bool rotated =
        placement.name.ends_with("attn_q.weight") || placement.name.ends_with("attn_k.weight");
    if (rotated && header.rope_pairs_neighbours) {
      tensor = select_rows(tensor, tensor.rows, halves_from_neighbours(header.spec.head_size));
    }
    checkpoint.tensors.emplace(placement.name, std::move(tensor));
  }
  return checkpoint;
}

}  // namespace caravan::dllama

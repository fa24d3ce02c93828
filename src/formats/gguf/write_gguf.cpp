#include "formats/gguf/write_gguf.h"

#include <exception>

#include "base/checked.h"
#include "formats/gguf/spec_keys.h"
#include "formats/gguf/tensor_layout.h"
#include "formats/gguf/vocabulary_keys.h"
#include "formats/recipe.h"

namespace caravan::gguf {
namespace {

constexpr Bytes task_size = kibibytes(32);
constexpr Bytes batch_size = mebibytes(4);

class FileWriter {
 public:
  FileWriter(const GgufOutput& output, Bytes total) : output_(output), total_(total) {}

  void append(std::span<const std::byte> bytes) {
    output_.append(bytes);
    done_ += Bytes{bytes.size()};
    if (output_.progress) output_.progress(done_, total_);
  }

  void append(const Tensor& tensor) {
    const uint64_t batch_rows = ceil_div(batch_size.count, tensor.row_bytes());
    for (uint64_t row = 0; row < tensor.total_rows(); row += batch_rows) {
      const uint64_t rows = std::min(batch_rows, tensor.total_rows() - row);
      batch_.resize(rows * tensor.row_bytes());
      fill_batch(tensor, row, rows);
      if (row + rows == tensor.total_rows()) {
        const uint64_t size = tensor.size().count;
        batch_.resize(batch_.size() + round_up(size, default_alignment) - size);
      }
      append(batch_);
    }
  }

 private:
  void fill_batch(const Tensor& tensor, uint64_t first_row, uint64_t rows) {
    if (!output_.run_tasks) return tensor.read(first_row, batch_);
    const uint64_t row_bytes = tensor.row_bytes();
    const uint64_t task_rows = ceil_div(task_size.count, row_bytes);
    std::vector<std::exception_ptr> failures(ceil_div(rows, task_rows));
    output_.run_tasks(failures.size(), [&](size_t task) {
      const uint64_t row = task * task_rows;
      const uint64_t count = std::min(task_rows, rows - row);
      try {
        tensor.read(first_row + row, std::span(batch_).subspan(row * row_bytes, count * row_bytes));
      } catch (...) {
        failures[task] = std::current_exception();
      }
    });
    for (const std::exception_ptr& failure : failures) {
      if (failure) std::rethrow_exception(failure);
    }
  }

  const GgufOutput& output_;
  Bytes total_;
  Bytes done_;
  std::vector<std::byte> batch_;
};

}  // namespace
}  // namespace caravan::gguf

namespace caravan {

void write_gguf(const Checkpoint& checkpoint, const GgufOutput& output) {
  const ModelSpec& spec = checkpoint.spec;
  if (spec.family.empty()) {
    fail("{}: this is a vocabulary alone. Give a whole model.", checkpoint.source);
  }
  const gguf::Architecture& architecture = gguf::find_architecture(spec.family, checkpoint.source);
  gguf::Tensors tensors =
      gguf::stored_tensors(architecture, spec, checkpoint.tensors, checkpoint.source);

  gguf::HeaderWriter header;
  header.text("general.architecture", architecture.name);
  header.text("general.type", "model");
  header.count("general.quantization_version", 2);
  if (const auto type = gguf_file_type(checkpoint)) header.count("general.file_type", *type);
  gguf::write_spec(architecture, spec, header, tensors);
  gguf::write_vocabulary(checkpoint, header);
  for (const auto& [name, tensor] : tensors) header.tensor(name, tensor);

  const std::string start = header.bytes();
  gguf::FileWriter file(output, Bytes{start.size() + header.data_size()});
  file.append(std::as_bytes(std::span(start)));
  for (const auto& entry : tensors) file.append(entry.second);
}

}  // namespace caravan

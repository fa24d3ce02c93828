#include "formats/gguf/header_writer.h"

#include "base/checked.h"

namespace caravan::gguf {

void HeaderWriter::tensor(std::string_view name, const Tensor& tensor) {
  const std::optional<uint32_t> type_id = info(tensor.type).gguf_id;
  ensure(type_id.has_value(), "only GGUF's own types are written");
  std::vector<uint64_t> sizes = {tensor.columns, tensor.rows, tensor.matrices};
  while (sizes.size() > 1 && sizes.back() == 1) sizes.pop_back();

  append(tensors_, name);
  append(tensors_, static_cast<uint32_t>(sizes.size()));
  for (const uint64_t size : sizes) append(tensors_, size);
  append(tensors_, type_id.value_or(0));
  append(tensors_, data_size_);
  data_size_ += round_up(tensor.size().count, default_alignment);
  ++tensor_count_;
}

std::string HeaderWriter::bytes() const {
  std::string header(magic);
  append(header, uint32_t{3});
  append(header, tensor_count_);
  append(header, key_count_);
  header += keys_;
  header += tensors_;
  header.resize(round_up(header.size(), default_alignment));
  return header;
}

}  // namespace caravan::gguf

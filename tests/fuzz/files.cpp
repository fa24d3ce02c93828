#include "fuzz/targets.h"
#include "model/model.h"

namespace caravan::fuzz {
namespace {

void use_tokenizer(const Tokenizer& tokenizer) {
  const auto tokens = tokenizer.encode("<s>The  thing's 1234 ½é\n\n\t中😀\xFF</s><|im_end|> ");
  for (const TokenId token : tokens) ensure(token < tokenizer.size(), "ids are in the vocabulary");
  tokenizer.decode(tokens);
  for (TokenId token = 0; token < std::min(tokenizer.size(), 600U); ++token) tokenizer.bytes(token);
}

void read_outer_rows(const Tensor& tensor) {
  if (tensor.total_rows() == 0) return;
  std::vector<float> row(tensor.columns);
  tensor.read_values(0, row);
  tensor.read_values(tensor.total_rows() - 1, row);
}

}  // namespace

void models(std::string_view input) {
  const Checkpoint checkpoint = open_checkpoint(files_of(input));
  for (const auto& named : checkpoint.tensors) read_outer_rows(named.second);
  if (checkpoint.read_tokenizer) use_tokenizer(checkpoint.read_tokenizer());
  if (!checkpoint.tensors.empty()) build_program(checkpoint, {default_context(checkpoint.spec)});
}

void tokenizers(std::string_view input) { use_tokenizer(open_tokenizer(files_of(input))); }

}  // namespace caravan::fuzz

#pragma once

#include "formats/checkpoint.h"
#include "program/builder.h"

namespace caravan {

struct ProgramOptions {
  uint32_t context;
  bool quantize_activations = true;  ///< For quantized weights; floats always meet floats.
};

/// Describes a family with tensors from anywhere. Fails, naming those that exist, on an unknown
/// one.
Program describe_model(const ModelSpec& spec, const ProgramOptions& options, TensorLookup lookup);

/// Whether the family's published models have a bias for each matrix of a layer.
bool layers_usually_have_biases(const ModelSpec& spec);

/// Fails on a tensor that is missing, has another shape than the hyperparameters give, or is not
/// used: ignoring one would change the mathematics.
Program build_program(const Checkpoint& checkpoint, const ProgramOptions& options);

/// 8,192 at most, and never so long that LongRoPE changes its frequencies unasked.
uint32_t default_context(const ModelSpec& spec);

}  // namespace caravan

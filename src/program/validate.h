#pragma once

#include "program/assignment.h"

// A worker trusts nothing that it receives. Whatever passes here can be laid out without overflow
// and run without leaving its Layout, whatever the weights' and inputs' values are. It may still
// compute nonsense. Whoever makes a Backend assume more must check that here.

namespace caravan {

/// Far above any model's needs, and low enough that no size overflows.
struct ProgramLimits {
  static constexpr uint32_t axes = 256;
  static constexpr uint32_t axis_length = 1 << 22;
  static constexpr uint32_t heads = 1024;
  static constexpr uint32_t windows = 16;
  static constexpr uint32_t list_length = 1 << 15;  ///< Of buffers, weights and operations.
  static constexpr uint32_t name_length = 256;
  static constexpr uint32_t active_experts = 64;
  static constexpr uint32_t context = 1 << 24;
  static constexpr uint32_t step_tokens = 1 << 16;
  static constexpr uint32_t table_entries = 1 << 28;  ///< Of all page tables together.
  static constexpr Bytes region{uint64_t{1} << 44};   ///< One weight, or one layer's cache.
};

void validate_program(const Program& program);

/// With its Program, for the node that has `rank` among `node_count`.
void validate_assignment(const Assignment& assignment, Rank rank, uint32_t node_count);

/// Against a valid Assignment. It allocates nothing unless it fails.
void validate_step(const Step& step, const Assignment& assignment);

/// Fails, saying which `rule` the coordinator broke, unless it `holds`.
void require_valid(bool holds, const char* rule);

}  // namespace caravan

#pragma once

#include <cstdint>

// All that Caravan asks of an MPI. Open MPI and MPICH differ in their types and constants, so each
// has its own build of plugin/main.cpp, and only plain C crosses this boundary.

extern "C" {

/// The functions that return an int give 0, or a code for `describe`. Any thread may call them, one
/// at a time. A slot holds one unfinished transfer.
struct CaravanMpi {
  uint32_t version;

  int (*start)(int* rank, int* size);
  /// Blocks. `all` receives every rank's `size` bytes.
  int (*gather)(const void* own, int size, void* all);
  void (*make_slots)(int count);

  /// If `confirmed` is not 0, it finishes only once the peer has begun to receive it.
  int (*send)(int slot, int peer, int tag, const void* data, int size, int confirmed);
  int (*receive)(int slot, int peer, int tag, void* data, int capacity);
  /// Sets `finished` if the slot is free; and if that ends a receive, `size` unless it is null.
  int (*test)(int slot, int* finished, int* size);

  /// Cancels the receives that are left, and waits for all ranks.
  int (*finish)();
  void (*abort)(int status);
  const char* (*describe)(int code);
};

inline constexpr uint32_t caravan_mpi_version = 1;

const CaravanMpi* caravan_mpi();
}

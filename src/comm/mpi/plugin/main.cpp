// Built once for each MPI; see cmake/mpi.cmake.

#include <mpi.h>

#include <chrono>
#include <thread>
#include <vector>

#include "comm/mpi/plugin_abi.h"

namespace caravan::mpi_plugin {
namespace {

std::vector<MPI_Request> requests;

int start(int* rank, int* size) {
  int provided = 0;
  if (const int code = MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided))
    return code;
  if (provided < MPI_THREAD_SERIALIZED) return MPI_ERR_UNSUPPORTED_OPERATION;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  // Since MPI 4, this one has the errors of calls that name no communicator.
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, rank);
  return MPI_Comm_size(MPI_COMM_WORLD, size);
}

int gather(const void* own, int size, void* all) {
  return MPI_Allgather(own, size, MPI_BYTE, all, size, MPI_BYTE, MPI_COMM_WORLD);
}

void make_slots(int count) { requests.assign(count, MPI_REQUEST_NULL); }

int send(int slot, int peer, int tag, const void* data, int size, int confirmed) {
  const auto begin = confirmed != 0 ? MPI_Issend : MPI_Isend;
  return begin(data, size, MPI_BYTE, peer, tag, MPI_COMM_WORLD, &requests[slot]);
}

int receive(int slot, int peer, int tag, void* data, int capacity) {
  return MPI_Irecv(data, capacity, MPI_BYTE, peer, tag, MPI_COMM_WORLD, &requests[slot]);
}

int test(int slot, int* finished, int* size) {
  MPI_Status status;
  if (const int code = MPI_Test(&requests[slot], finished, &status)) return code;
  return *finished != 0 && size != nullptr ? MPI_Get_count(&status, MPI_BYTE, size) : 0;
}

int finish() {
  for (MPI_Request& request : requests) {
    if (request == MPI_REQUEST_NULL) continue;
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
#ifdef MPICH
  // MPICH 4.0 over UCX's TCP hangs if one rank has closed its links, and stopped answering, before
  // another begins to close its own. After this pause each asks first, and only then answers.
  MPI_Barrier(MPI_COMM_WORLD);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
#endif
  return MPI_Finalize();
}

void abort_job(int status) { MPI_Abort(MPI_COMM_WORLD, status); }

const char* describe(int code) {
  static char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  return MPI_Error_string(code, text, &length) == 0 ? text : "an unknown error";
}

constexpr CaravanMpi functions{
    caravan_mpi_version, start,   gather, make_slots, send, receive, test, finish,
    abort_job,           describe};

}  // namespace
}  // namespace caravan::mpi_plugin

const CaravanMpi* caravan_mpi() { return &caravan::mpi_plugin::functions; }

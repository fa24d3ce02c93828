#pragma once

#include <span>
#include <string>

#include "backend/page_store.h"
#include "base/error.h"
#include "node/options.h"
#include "os/descriptor.h"
#include "program/assignment.h"
#include "program/step.h"

namespace caravan {

/// Makes a Step's `PageMove`s on one node's part of the cache. Its swap file has no name, so it
/// ends with the process, and takes all its disk space at construction.
class PageMover {
 public:
  /// `pages` must outlive it.
  PageMover(const Assignment& assignment, PageStore& pages, const NodeOptions& options);

  /// They must lie within the Capacity. Allocates nothing.
  void make(std::span<const PageMove> moves);

 private:
  void open_swap_file(Bytes size, const NodeOptions& options);
  void swap(const PageMove& move);
  [[noreturn]] void fail_to_swap() const;

  PageStore& pages_;
  uint64_t slot_bytes_ = 0;
  std::string folder_;
  Descriptor file_;
};

/// Whether a PageMover threw it, on this node or another. The node's cache is then unusable.
bool is_swap_failure(const Error& error);

}  // namespace caravan

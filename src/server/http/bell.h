#pragma once

#include <sys/eventfd.h>

#include "base/error.h"
#include "os/descriptor.h"

namespace caravan {

/// Wakes a thread that polls sockets: its descriptor is readable from `ring` until `clear`.
class Bell {
 public:
  Bell() : event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!event_) fail_as(ErrorKind::internal, "too many files are open. Raise `ulimit -n`.");
  }

  /// Never blocks. Any thread may call it, and so may a signal handler.
  void ring() const { ::eventfd_write(event_.number(), 1); }
  void clear() const {
    eventfd_t rings = 0;
    ::eventfd_read(event_.number(), &rings);
  }
  int number() const { return event_.number(); }

 private:
  Descriptor event_;
};

}  // namespace caravan

#include "comm/cluster.h"

#include <thread>

#include "os/interrupt.h"

namespace caravan {

void Cluster::pause(std::chrono::milliseconds time) {
  std::this_thread::sleep_for(time);
  throw_if_interrupted();
}

}  // namespace caravan

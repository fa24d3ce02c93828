#pragma once

#include <cstdint>
#include <string>

#include "os/descriptor.h"

namespace caravan {

/// A non-blocking socket that takes HTTP connections.
struct HttpListener {
  Descriptor socket;
  std::string address;    ///< HOST:PORT, with the port that was chosen for 0.
  bool loopback = false;  ///< Whether only this machine can reach it.
};

HttpListener listen_for_http(const std::string& host, uint16_t port);

}  // namespace caravan

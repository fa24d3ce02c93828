#pragma once

#include <algorithm>

#include "base/wire.h"
#include "comm/stream_transport.h"

namespace caravan {

/// One end of the link between "desk", the coordinator, and "pi". The other sends one message.
class ScriptedLink final : public StreamTransport {
 public:
  template <class Message>
  ScriptedLink(Rank own, const Message& message) : StreamTransport(own, {"desk", "pi"}) {
    std::vector<std::byte> contents;
    WireWriter(contents).put(message);
    WireWriter(bytes_).put(contents);
  }

  Bytes memory() const override { return {}; }
  void check() override {}

 private:
  size_t write_some(Rank /*to*/, std::span<const std::byte> data) override { return data.size(); }
  size_t read_some(Rank /*from*/, std::span<std::byte> data) override {
    const size_t count = std::min(data.size(), bytes_.size() - read_);
    std::copy_n(bytes_.data() + read_, count, data.data());
    read_ += count;
    return count;
  }
  void sleep() override { fail("the other end has no more to say."); }

  std::vector<std::byte> bytes_;
  size_t read_ = 0;
};

}  // namespace caravan

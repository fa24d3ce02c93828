#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>

#include "engine/service.h"

namespace caravan {

/// What the server itself counts, beside the Service. Any thread may call any method.
class Metrics {
 public:
  void count_call(int status);
  /// The seconds from a request's admission.
  void add_first_token(double seconds);
  void add_whole_answer(double seconds);

  /// In Prometheus's text format.
  std::string text(const ServiceStatus& status, uint32_t connections) const;

 private:
  struct Histogram {
    static constexpr std::array bounds{0.05, 0.1, 0.25, 0.5, 1.,   2.5,
                                       5.,   10., 30.,  60., 180., 600.};
    std::array<uint64_t, bounds.size()> at_most{};
    uint64_t count = 0;
    double sum = 0;

    void add(double seconds);
    std::string text(const char* name, const char* help) const;
  };

  mutable std::mutex mutex_;
  std::map<int, uint64_t> calls_;
  Histogram first_token_;
  Histogram whole_answer_;
};

}  // namespace caravan

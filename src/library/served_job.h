#pragma once

#include <future>
#include <thread>

#include "caravan/caravan.h"
#include "engine/service.h"

namespace caravan {

/// A Service that is ready, with its nodes and its Engine, on a thread of their own: forked nodes
/// end with the thread that made them, and idle ones need tending.
class ServedJob {
 public:
  /// Throws `Error`, on options beyond their limits too.
  ServedJob(const std::string& name, const ModelOptions& options);
  ServedJob(const ServedJob&) = delete;
  ServedJob& operator=(const ServedJob&) = delete;
  ~ServedJob();

  Service& service() const { return *service_; }
  const Tokenizer& tokenizer() const { return *tokenizer_; }

 private:
  void serve(const std::string& name, const ModelOptions& options);

  std::optional<Tokenizer> tokenizer_;
  Service* service_ = nullptr;
  std::promise<void> loaded_;
  std::promise<void> released_;
  std::jthread thread_;
};

}  // namespace caravan

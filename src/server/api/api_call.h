#pragma once

#include "base/function_ref.h"
#include "server/api/fields.h"
#include "server/api/request_memory.h"
#include "server/http/call.h"
#include "server/metrics.h"
#include "server/served_model.h"

namespace caravan {

/// All that a route of the API works with.
struct ApiCall {
  HttpCall& http;
  const ServedModel& model;
  Service& service;
  Metrics& metrics;
  RequestMemory& memory;

  /// Reads the body for `prepare`, which keeps what it needs, and then checks the other fields.
  void read_request(FunctionRef<void(RequestFields&)> prepare) const;
  void respond(const Json& body) const;
};

// The routes. The table in server.cpp gives their paths.
void answer_chat(const ApiCall& call);
void answer_completion(const ApiCall& call);
void answer_response(const ApiCall& call);
void answer_embeddings(const ApiCall& call);
void answer_tokenize(const ApiCall& call);
void answer_detokenize(const ApiCall& call);
void answer_models(const ApiCall& call);

/// `prefix` and random letters and digits.
std::string random_id(std::string_view prefix, size_t length = 24);
uint64_t random_word();
int64_t unix_seconds();

}  // namespace caravan

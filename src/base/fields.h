#pragma once

#include <tuple>

/// Lists a struct's members, so that it can be compared, searched and sent without more code.
#define CARAVAN_FIELDS(...)                       \
  auto fields() { return std::tie(__VA_ARGS__); } \
  auto fields() const { return std::tie(__VA_ARGS__); }

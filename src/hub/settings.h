#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "base/function_ref.h"

namespace caravan {

using HubSeconds = std::chrono::duration<double>;

/// What the environment says about the hub. The variables mean what they do to huggingface_hub.
struct HubSettings {
  std::string endpoint;  ///< Has a scheme, and no final slash.
  std::filesystem::path cache;
  std::string token;         ///< Empty if there is none.
  std::string certificates;  ///< A bundle to trust in place of the system's, or empty.
  bool offline = false;
  HubSeconds timeout{10};  ///< The longest silence that a transfer survives.
};

/// `lookup` is `getenv` or a stand-in. An empty variable counts as unset.
HubSettings read_hub_settings(FunctionRef<const char*(const char*)> lookup);

}  // namespace caravan

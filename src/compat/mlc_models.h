#pragma once

#include "compat/surroundings.h"

namespace caravan::compat {

inline constexpr const char* mlc_default_root = "dist";
inline constexpr const char* mlc_config_name = "mlc-chat-config.json";

/// Where MLC looks for a model's id, in its order.
std::vector<std::string> mlc_folders_for(const std::string& root, const std::string& id);
/// The first of them that holds a model.
std::optional<std::string> find_mlc_folder(const std::string& root, const std::string& id,
                                           const Surroundings& surroundings);

}  // namespace caravan::compat

#include "compat/mlc_models.h"

namespace caravan::compat {

std::vector<std::string> mlc_folders_for(const std::string& root, const std::string& id) {
  return {root + "/" + id + "/params", root + "/prebuilt/" + id, root + "/prebuilt/mlc-chat-" + id,
          root + "/" + id};
}

std::optional<std::string> find_mlc_folder(const std::string& root, const std::string& id,
                                           const Surroundings& surroundings) {
  for (const std::string& folder : mlc_folders_for(root, id)) {
    if (surroundings.exists(folder + "/" + mlc_config_name)) return folder;
  }
  return std::nullopt;
}

}  // namespace caravan::compat

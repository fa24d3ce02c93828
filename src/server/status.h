#pragma once

#include <string>

#include "engine/service.h"

namespace caravan {

bool takes_requests(const ServiceStatus& status);

/// The body of `/health`. Only with `details` does it name nodes.
std::string health_json(const ServiceStatus& status, bool details);

/// The body of `/cluster`.
std::string cluster_json(const ServiceStatus& status, const std::string& model_name);

}  // namespace caravan

// llama.cpp's `rpc-server`, whose -p, -m and -c are not those of its other programs.

#include <climits>

#include "compat/devices.h"
#include "compat/dialect.h"

namespace caravan::compat {
namespace {

void offer_megabytes(Line& line, const Given& given) {
  line.add(given, "--memory", std::to_string(given.whole_number(1, INT_MAX)) + "M");
}

constexpr Mode rpc_server_modes[] = {
    {"rpc-server", "", "worker", "--host 127.0.0.1 --port 50052"},
};

constexpr Rule rpc_server_rules[] = {
    {"-H", Takes::value, becomes("--host")},
    {"-p", Takes::value, becomes("--port")},
    {"-m,--mem", Takes::value, calls(offer_megabytes)},
    {"-c,--cache", Takes::nothing, noted("a worker caches weights unless --cache-size is 0")},
    {"-d,--device", Takes::value, calls(choose_device), Kinship::name},
};

}  // namespace

const Dialect rpc_server_dialect{.engine = "llama.cpp",
                                 .modes = rpc_server_modes,
                                 .rules = rpc_server_rules,
                                 .only_for = "worker"};

}  // namespace caravan::compat

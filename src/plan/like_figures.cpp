#include "plan/like_figures.h"

#include <algorithm>
#include <tuple>
#include <vector>

namespace caravan {
namespace {

constexpr double measuring_spread = 1.25;

void level(std::span<NodeResources* const> alike) {
  for (const auto figure : {&NodeSpeed::read_bytes_per_s, &NodeSpeed::int8_products_per_s,
                            &NodeSpeed::float_products_per_s}) {
    double sum = 0;
    for (const NodeResources* node : alike) sum += node->speed.*figure;
    for (NodeResources* node : alike) node->speed.*figure = sum / static_cast<double>(alike.size());
  }
}

}  // namespace

void level_like_figures(std::span<NodeResources> nodes) {
  const auto kind = [](const NodeResources* node) { return std::tie(node->isa, node->threads); };
  std::vector<NodeResources*> order;
  for (NodeResources& node : nodes) order.push_back(&node);
  std::ranges::sort(order, {}, [&](const NodeResources* node) {
    return std::tuple_cat(kind(node), std::tie(node->speed.read_bytes_per_s));
  });
  for (auto first = order.begin(); first != order.end();) {
    const auto end = std::find_if(first, order.end(), [&](const NodeResources* node) {
      return kind(node) != kind(*first) ||
             node->speed.read_bytes_per_s > measuring_spread * (*first)->speed.read_bytes_per_s;
    });
    level({first, end});
    first = end;
  }
}

}  // namespace caravan

#include "plan/described.h"

#include <algorithm>
#include <charconv>
#include <span>

#include "base/ascii.h"
#include "base/error.h"
#include "base/utf8.h"

namespace caravan {
namespace {

struct Board {
  std::string_view name;
  const char* isa;
  uint32_t threads;
  NodeSpeed speed;
  double message_s;
  Bytes kept_by_system;
};

// Assumptions, which docs/scaling.md explains. The first is for a bare size.
constexpr Board boards[] = {
    {"", "neon-dot", 4, {11.5e9, 140e9, 35e9}, 10e-6, {}},
    {"pi5", "neon-dot", 4, {11.5e9, 140e9, 35e9}, 10e-6, mebibytes(256)},
    {"pi4", "neon", 4, {3.5e9, 30e9, 12e9}, 25e-6, mebibytes(192)},
    {"pi3", "neon", 4, {1.5e9, 7e9, 3e9}, 50e-6, mebibytes(160)},
    {"gpu", "gpu", 1, assumed_gpu_speed, 5e-6, {}},
};

// A worker's process with its margin, and the sockets to one peer.
constexpr Bytes described_process = mebibytes(22);
constexpr Bytes described_peer = kibibytes(512);

// Stricter than most cards, whose buffers may have 4 GiB.
constexpr BufferLimits described_card{mebibytes(2048), 4096};

// Of a link's bits, the rest being the headers of Ethernet, IP and TCP.
constexpr double payload_fraction = 0.94;

Bytes process_among(size_t nodes) {
  return described_process + Bytes{described_peer.count * (nodes - 1)};
}

std::vector<std::string> items_of(std::string_view list) {
  std::vector<std::string> items(1);
  for (const char letter : ascii_lower(list)) {
    if (letter == ',') {
      items.emplace_back();
    } else if (letter != ' ') {
      items.back() += letter;
    }
  }
  return items;
}

[[noreturn]] void reject_node(std::string_view item) {
  fail_as(ErrorKind::usage,
          "--nodes got \"{}\", but takes a list such as 1G,4x900M,pi4:4G,gpu:24G, of at most {} "
          "nodes. The kinds are pi3, pi4, pi5 and gpu.",
          printable(item), max_described_nodes);
}

// Takes a leading "8x" off the item.
uint32_t take_count(std::string_view& item) {
  for (const std::string_view times : {"x", "*", "×"}) {
    const size_t at = item.find(times);
    if (at == std::string_view::npos) continue;
    uint32_t count = 0;
    const auto result = std::from_chars(item.data(), item.data() + at, count);
    item.remove_prefix(at + times.size());
    return result.ptr + times.size() == item.data() ? count : 0;
  }
  return 1;
}

struct Unit {
  std::string_view name;
  double factor;
};
constexpr Unit rate_units[] = {{"kbit", 1e3},   {"mbit", 1e6},   {"gbit", 1e9},
                               {"kbit/s", 1e3}, {"mbit/s", 1e6}, {"gbit/s", 1e9},
                               {"kbps", 1e3},   {"mbps", 1e6},   {"gbps", 1e9}};
constexpr Unit time_units[] = {{"us", 1e-6}, {"µs", 1e-6}, {"μs", 1e-6}, {"ms", 1e-3}, {"s", 1}};

std::optional<double> quantity(const std::string& item, std::span<const Unit> units, double least,
                               double most) {
  double number = 0;
  const char* end = item.data() + item.size();
  const auto result = std::from_chars(item.data(), end, number);
  const auto unit = std::ranges::find(units, std::string_view(result.ptr, end), &Unit::name);
  if (result.ec != std::errc() || unit == units.end()) return std::nullopt;
  number *= unit->factor;
  return number >= least && number <= most ? std::optional(number) : std::nullopt;
}

}  // namespace

std::vector<NodeResources> describe_nodes(std::string_view list, const Link& link) {
  std::vector<NodeResources> nodes;
  uint32_t cards = 0;
  for (const std::string& item : items_of(list)) {
    std::string_view rest = item;
    const uint32_t count = take_count(rest);
    const size_t colon = rest.find(':');
    const std::string_view kind = colon == std::string_view::npos ? "" : rest.substr(0, colon);
    const Board* board = std::ranges::find(boards, kind, &Board::name);
    const std::optional<Bytes> size = parse_size(std::string(rest.substr(colon + 1)));
    if (board == std::end(boards) || !size || *size >= unlimited_memory || count == 0 ||
        count > max_described_nodes - nodes.size()) {
      reject_node(item);
    }
    for (uint32_t i = 0; i < count; ++i) {
      NodeResources& node = nodes.emplace_back(
          NodeResources{.isa = board->isa,
                        .threads = board->threads,
                        .name = fmt::format("{}:{}", kind.empty() ? "node" : kind, nodes.size()),
                        .budget = {size->count - std::min(*size, board->kept_by_system).count},
                        .device = kind == "gpu" ? fmt::format("vulkan:{}", cards++) : "cpu",
                        .cores = board->threads,
                        .speed = board->speed,
                        .link = link});
      node.link.message_s = board->message_s;
      if (kind == "gpu") node.gpu = {described_card};
    }
  }
  for (NodeResources& node : nodes) {
    node.overhead = node.gpu ? gpu_driver_memory : process_among(nodes.size());
  }
  return nodes;
}

void put_cards_in_one_machine(std::vector<NodeResources>& cards, Bytes memory) {
  NodeResources host = describe_nodes("1G", cards[0].link)[0];
  host.name = "host";
  host.budget = memory;
  host.overhead = process_among(cards.size() + 1);
  host.spare = true;
  cards.insert(cards.begin(), std::move(host));
}

Link describe_link(std::string_view text) {
  Link link{.latency_s = 85e-6, .bytes_per_s = payload_fraction * 1e9 / 8};
  for (const std::string& item : items_of(text)) {
    if (item == "wifi" || item == "wi-fi") {
      link = {.latency_s = 2e-3, .bytes_per_s = 100e6 / 8, .shared = true};
    } else if (const auto bits = quantity(item, rate_units, 1e3, 1e13)) {
      link.bytes_per_s = payload_fraction * *bits / 8;
    } else if (const auto seconds = quantity(item, time_units, 0, 10)) {
      link.latency_s = *seconds;
    } else {
      fail_as(
          ErrorKind::usage,
          "--link got \"{}\", but takes a rate from 1kbit to 10000gbit and a one-way latency of "
          "up to 10s, as in 1gbit,100us; or wifi.",
          printable(item));
    }
  }
  return link;
}

}  // namespace caravan

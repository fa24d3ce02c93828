#include "cli/reports/profile.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "cli/terminal.h"

namespace caravan {
namespace {

double least_seconds(const ProfileEntry& entry, const DeviceLimits& limits) {
  if (limits.bytes_read == 0) return 0;
  return std::max(static_cast<double>(entry.bytes) / limits.bytes_read,
                  static_cast<double>(entry.products) /
                      (entry.integer ? limits.integer_products : limits.float_products));
}

Json show_entry(const ProfileEntry& entry, double least, double phase_seconds) {
  const auto billions_per_second = [&](uint64_t count) {
    return static_cast<double>(count) / entry.seconds / 1e9;
  };
  std::string line = fmt::format("  {:<26}{:>10.1f}{:>7.1f}%", entry.name, 1e3 * entry.seconds,
                                 100 * entry.seconds / phase_seconds);
  if (least > 0) {
    line += fmt::format("{:>8.1f}{:>8.0f}{:>9.0f}%", billions_per_second(entry.bytes),
                        billions_per_second(2 * entry.products), 100 * least / entry.seconds);
  }
  print_note(line);
  return {{"name", entry.name},
          {"seconds", entry.seconds},
          {"bytes", entry.bytes},
          {"operations", 2 * entry.products},
          {"share_of_limit", least / entry.seconds}};
}

Json show_phase(const char* phase, std::span<const ProfileEntry> entries,
                const DeviceLimits& limits) {
  Json rows = Json::array();
  if (entries.empty()) return rows;
  ProfileEntry all{.name = "all"};
  double all_least = 0;
  for (const ProfileEntry& entry : entries) {
    all.seconds += entry.seconds;
    all.bytes += entry.bytes;
    all.products += entry.products;
    all_least += least_seconds(entry, limits);
  }
  print_note(fmt::format("{:<28}{:>10}{:>8}{:>8}{:>8}{:>10}", phase, "ms", "share", "GB/s", "GOP/s",
                         "of limit"));
  for (const ProfileEntry& entry : entries) {
    rows.push_back(show_entry(entry, least_seconds(entry, limits), all.seconds));
  }
  rows.push_back(show_entry(all, all_least, all.seconds));
  return rows;
}

}  // namespace

Json show_profile(std::vector<ProfileEntry> entries, const DeviceLimits& limits) {
  if (limits.bytes_read > 0) {
    print_note(
        fmt::format("limits of this node: {:.1f} GB/s, {:.0f} GOP/s in int8, {:.0f} GOP/s in f32",
                    limits.bytes_read / 1e9, 2 * limits.integer_products / 1e9,
                    2 * limits.float_products / 1e9));
  }
  std::ranges::sort(entries, {}, [](const ProfileEntry& entry) {
    return std::pair(entry.decoding, -entry.seconds);
  });
  const auto decoding = std::ranges::find(entries, true, &ProfileEntry::decoding);
  Json profile = {{"read_bytes_per_s", limits.bytes_read},
                  {"int8_operations_per_s", 2 * limits.integer_products},
                  {"f32_operations_per_s", 2 * limits.float_products}};
  profile["prompt"] = show_phase("prompt", {entries.begin(), decoding}, limits);
  profile["decode"] = show_phase("decoding", {decoding, entries.end()}, limits);
  return profile;
}

}  // namespace caravan

#include "import/interleaving.h"

#include <algorithm>
#include <cmath>

namespace joulemark::detail::inline import_folder {
namespace {

constexpr std::size_t most_gpus = 16;

/// nvidia-smi asks the GPUs one right after another, and then sleeps.
bool comes_in_bursts(std::span<const LoggedPower> rows, std::size_t size) {
  std::size_t bursts = 0;
  std::size_t clear = 0;
  for (std::size_t start = 0; start + size < rows.size(); start += size) {
    Nanos longest{};
    for (std::size_t i = start + 1; i < start + size; ++i) {
      longest = std::max(longest, rows[i].time - rows[i - 1].time);
    }
    ++bursts;
    const Nanos pause = rows[start + size].time - rows[start + size - 1].time;
    if (longest < 1s && pause > 2 * longest) ++clear;
  }
  return bursts > 0 && clear * 10 >= bursts * 8;
}

double change_over(std::span<const LoggedPower> rows, std::size_t lag) {
  double sum = 0;
  for (std::size_t i = lag; i < rows.size(); ++i)
    sum += std::abs(rows[i].watts - rows[i - lag].watts);
  return sum / static_cast<double>(rows.size() - lag);
}

}  // namespace

Interleaving detect_interleaving(std::span<const LoggedPower> rows) {
  const bool whole_seconds =
      std::ranges::all_of(rows, [](const LoggedPower& row) { return row.time % 1s == 0ns; });
  for (std::size_t size = 2; size <= most_gpus; ++size) {
    // Times cut to whole seconds put one GPU's readings in bursts too.
    if (comes_in_bursts(rows, size)) return {static_cast<int>(size), !whole_seconds};
  }
  // Without telling times, rows that resemble an earlier one far more than the last are suspect.
  for (std::size_t size = 2; size <= most_gpus && 4 * size <= rows.size(); ++size) {
    if (change_over(rows, size) < change_over(rows, 1) / 4) return {static_cast<int>(size), false};
  }
  return {};
}

}  // namespace joulemark::detail::inline import_folder

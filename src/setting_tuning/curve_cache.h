#pragma once

// The content of a file of curves. docs/power-limit.md specifies it.

#include <string>

#include "base/clock.h"
#include "base/file.h"
#include "optimize/ladder.h"

namespace joulemark::detail::inline setting_tuning_folder {

inline constexpr std::size_t largest_curve_cache = 4U << 20U;

struct CurveKey {
  std::string gpus;  ///< Their number and models, as in "2 x NVIDIA A40".
  std::string workload;
  Knob knob = Knob::limit;
};

struct StoredCurve {
  std::vector<Point> points;  ///< Highest first.
  bool per_step = true;       ///< Otherwise they are each for some unknown number of steps.
};

/// A name that matches the workload and does not show it. Command lines are stored as this.
std::string hashed_workload(const std::string& workload);

/// Empty if there is no such file yet. Throws SystemError.
std::string read_curve_cache(const Path& path);
/// Adds an entry to the file, or replaces one. Throws Error.
void store_curve(const Path& path, const CurveKey& key, const std::vector<Point>& points,
                 Clock& clock);

class CurveCache {
 public:
  /// Ours, or Zeus's. Empty content is an empty cache. Throws Error if it is damaged.
  explicit CurveCache(const std::string& content);

  /// The points of the ladder's settings. Nothing if the workload is
  /// not there. Throws Error if it is, but was measured on other GPUs or under another cap.
  [[nodiscard]] std::optional<StoredCurve> find(const CurveKey& key, const Ladder& ladder) const;
  /// The content with that entry added or replaced. Nothing for Zeus's, which is never written.
  [[nodiscard]] std::optional<std::string> with(const CurveKey& key,
                                                const std::vector<Point>& points) const;

 private:
  struct Entry {
    CurveKey key;
    std::vector<Point> points;
  };

  std::vector<Entry> entries_;
  bool of_zeus_ = false;
};

}  // namespace joulemark::detail::inline setting_tuning_folder

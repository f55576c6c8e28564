#pragma once

// The content of a file of power-limit curves. docs/power-limit.md specifies it.

#include <string>

#include "limit_tuning/limit_policy.h"

namespace joulemark::detail::inline limit_tuning_folder {

inline constexpr std::size_t largest_limit_cache = 4U << 20U;

struct CurveKey {
  std::string gpus;  ///< Their number and models, as in "2 x NVIDIA A40".
  std::string workload;
};

/// A name that matches the workload and does not show it. Command lines are stored as this.
std::string hashed_workload(const std::string& workload);

class LimitCache {
 public:
  /// Ours, or Zeus's. Empty content is an empty cache. Throws Error if it is damaged.
  explicit LimitCache(const std::string& content);

  /// The measurements of these `limits`, which start with the highest. Nothing if the workload is
  /// not there. Throws Error if it is, but was measured on other GPUs or under another cap.
  [[nodiscard]] std::optional<LimitTable> find(const CurveKey& key,
                                               const std::vector<Watts>& limits) const;
  /// The content with that entry added or replaced. Nothing for Zeus's, which is never written.
  [[nodiscard]] std::optional<std::string> with(const CurveKey& key, const LimitTable& curve) const;

 private:
  struct Entry {
    CurveKey key;
    std::vector<optimize::Measurement> measurements;
  };

  std::vector<Entry> entries_;
  bool of_zeus_ = false;
};

}  // namespace joulemark::detail::inline limit_tuning_folder

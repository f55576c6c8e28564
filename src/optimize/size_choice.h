#pragma once

// BatchSizeSearch without its state, which a server keeps in its database.

#include "optimize/size_model.h"

namespace joulemark::detail::inline optimize_folder {

struct StudyState {
  const TrialResults& results;  ///< Those in the window.
  std::vector<int> running;     ///< Their sizes.
  std::int64_t reached = 0;     ///< Of all results ever.
};

/// With its sizes in order. Throws UsageError.
optimize::BatchSizeOptions checked(optimize::BatchSizeOptions options);
void check(const optimize::TrialResult& result);

/// These take options that have been checked.
optimize::Trial next_trial(const optimize::BatchSizeOptions& options, const StudyState& state,
                           std::int64_t id);
std::optional<int> best_size(const optimize::BatchSizeOptions& options,
                             const TrialResults& results);

}  // namespace joulemark::detail::inline optimize_folder

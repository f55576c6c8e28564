#pragma once

#include <vector>

#include "model/recording.h"

namespace joulemark::detail {

/// Takes out the readings of a counter that jumps away from its course and soon jumps back. The
/// readings on either side still give the energy in between.
///
/// A sudden rise may be real, so after one it holds the readings back until it knows.
class ExcursionFilter {
 public:
  explicit ExcursionFilter(const Channel& channel);

  /// Calls `pass(sample)` for the readings that are settled, in order. Returns whether this one
  /// ended an excursion.
  template <class Pass>
  bool add(const Sample& sample, Pass pass) {
    const int jump = jump_to(sample);
    const bool returned = !held_.empty() && jump == -direction_ && rise(before_, sample.value) >= 0;
    if (returned) held_.clear();
    if (!held_.empty() && (jump != 0 || sample.outcome == Outcome::lost ||
                           sample.time - held_.front().time > patience))
      release(pass);
    if (jump != 0 && !returned) {
      direction_ = jump;
      before_ = previous_value_;
    }
    (jump != 0 && !returned) || !held_.empty() ? held_.push_back(sample) : pass(sample);
    return returned;
  }

  template <class Pass>
  void release(Pass pass) {
    for (const Sample& sample : held_) pass(sample);
    held_.clear();
  }

 private:
  static constexpr Nanos patience = 2s;

  /// In joules, the shorter way around a counter that wraps.
  [[nodiscard]] double rise(std::int64_t from, std::int64_t to) const;
  /// 1 for a rise far above the usual, -1 for a fall, and otherwise 0.
  int jump_to(const Sample& sample);

  double scale_;
  double range_;
  Nanos period_;
  std::optional<Sample> changed_;  ///< The first reading of the latest value.
  std::int64_t previous_value_ = 0;
  double usual_watts_ = 0;

  std::vector<Sample> held_;
  int direction_ = 0;        ///< Of the jump that began them,
  std::int64_t before_ = 0;  ///< and the value that it left.
};

}  // namespace joulemark::detail

#pragma once

#include <deque>

#include "model/recording.h"

namespace joulemark::detail::inline analysis_folder {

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
    const std::int64_t before = changed_ ? changed_->value : 0;
    const double jump = jump_to(sample);
    if (jump == 0 && held_.empty()) {
      pass(sample);
      return false;
    }
    const bool returned = jump != 0 && drop_excursion(sample, jump);
    held_.push_back({sample, before, returned ? 0 : jump});
    const Nanos old = sample.outcome == Outcome::lost ? latest_time : sample.time - patience;
    for (; !held_.empty() && (held_.front().jump == 0 || held_.front().sample.time < old);
         held_.pop_front())
      pass(held_.front().sample);
    return returned;
  }

  template <class Pass>
  void release(Pass pass) {
    for (const Held& held : held_) pass(held.sample);
    held_.clear();
  }

 private:
  static constexpr Nanos patience = 2s;

  struct Held {
    Sample sample;
    std::int64_t before = 0;  ///< The value that it left.
    double jump = 0;
  };

  /// In joules, the shorter way around a counter that wraps.
  [[nodiscard]] double rise(std::int64_t from, std::int64_t to) const;
  /// The joules by which it is off its course, after a fall or a rise far above the usual. Else 0.
  double jump_to(const Sample& sample);
  /// Drops the readings since the latest jumps, if this one makes up for them.
  bool drop_excursion(const Sample& sample, double jump);

  double scale_;
  double range_;
  Nanos period_;
  std::optional<Sample> changed_;  ///< The first reading of the latest value.
  double usual_watts_ = 0;
  std::deque<Held> held_;  ///< From a jump on.
};

}  // namespace joulemark::detail::inline analysis_folder

#pragma once

#include <optional>
#include <utility>

#include "base/time.h"
#include "control/step_totals.h"

namespace joulemark::detail::inline setting_tuning_folder {

/// Some steps, with how much their times scatter.
struct TimedTotals {
  StepTotals sum;
  double work = 0;  ///< That was declared.
  /// Sums of the squares by which the steps' seconds differ from their mean, and from what their
  /// work takes on average. They are raised where long steps come in runs, which average out
  /// slowly.
  double squares = 0;
  double squares_by_work = 0;

  void add(const TimedTotals& other) {
    sum.add(other.sum);
    work += other.work;
    squares += other.squares;
    squares_by_work += other.squares_by_work;
  }
};

/// Times single steps by the host's clock, without waiting for the GPU.
class StepTimer {
 public:
  void begin(Nanos time) { begun_ = time; }
  void add_work(double amount) { work_ += amount; }
  /// Counts the step, if one has begun.
  void end(Nanos time);
  void forget_step() {
    begun_.reset();
    work_ = 0;
  }

  /// It has no joules.
  [[nodiscard]] TimedTotals totals() const;

 private:
  /// Of pairs of a time and an amount of work.
  struct Moments {
    double times = 0;
    double products = 0;
    double works = 0;

    void add(double time, double work);
    /// The sum of the squares of time - rate * work.
    [[nodiscard]] double squares(double rate) const;
  };

  double steps_ = 0;
  double time_ = 0;
  double all_work_ = 0;
  Moments values_;
  Moments changes_;  ///< From each step to the next.
  std::pair<double, double> latest_;
  std::optional<Nanos> begun_;
  double work_ = 0;
};

}  // namespace joulemark::detail::inline setting_tuning_folder

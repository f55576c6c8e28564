#pragma once

#include <algorithm>
#include <optional>

#include "base/time.h"
#include "control/step_totals.h"

namespace joulemark::detail::inline setting_tuning_folder {

/// Some steps, with how much their times scatter.
struct TimedTotals {
  StepTotals sum;
  double work = 0;  ///< That was declared.
  /// Sums of the squares by which the steps' seconds differ from their mean, and from what their
  /// work takes on average.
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
  void end(Nanos time) {
    if (begun_) {
      const double length = seconds(time - *begun_);
      sums_ = {sums_.steps + 1,
               sums_.time + length,
               sums_.work + work_,
               sums_.time_squares + length * length,
               sums_.work_squares + work_ * work_,
               sums_.products + length * work_};
    }
    forget_step();
  }
  void forget_step() {
    begun_.reset();
    work_ = 0;
  }

  /// It has no joules.
  [[nodiscard]] TimedTotals totals() const {
    const auto [steps, time, work, time_squares, work_squares, products] = sums_;
    const double rate = work > 0 ? time / work : 0;
    const double unbiased = steps > 1 ? steps / (steps - 1) : 0;
    return {
        {steps, {}, Seconds(time)},
        work,
        unbiased * std::max(time_squares - time * time / std::max(steps, 1.0), 0.0),
        unbiased * std::max(time_squares - 2 * rate * products + rate * rate * work_squares, 0.0)};
  }

 private:
  struct Sums {
    double steps = 0;
    double time = 0;
    double work = 0;
    double time_squares = 0;
    double work_squares = 0;
    double products = 0;
  };

  Sums sums_;
  std::optional<Nanos> begun_;
  double work_ = 0;
};

}  // namespace joulemark::detail::inline setting_tuning_folder

#include "setting_tuning/step_timer.h"

#include <algorithm>

namespace joulemark::detail::inline setting_tuning_folder {

void StepTimer::Moments::add(double time, double work) {
  times += time * time;
  products += time * work;
  works += work * work;
}

double StepTimer::Moments::squares(double rate) const {
  return std::max(times - 2 * rate * products + rate * rate * works, 0.0);
}

void StepTimer::end(Nanos time) {
  if (begun_) {
    const double length = seconds(time - *begun_);
    values_.add(length, work_);
    if (steps_ > 0) changes_.add(length - latest_.first, work_ - latest_.second);
    latest_ = {length, work_};
    steps_ += 1;
    time_ += length;
    all_work_ += work_;
  }
  forget_step();
}

// With a correlation r from step to step, a mean varies (1 + r) / (1 - r) times as much as without.
// The squares of the changes are 2 (1 - r) times those of the values.
TimedTotals StepTimer::totals() const {
  const auto raised = [this](double squares, double changes) {
    if (steps_ < 2 || squares <= 0 || changes <= 0) return 0.0;
    return squares * steps_ / (steps_ - 1) *
           std::clamp(4 * squares / changes - 1, 1.0, 10 * steps_);
  };
  const double rate = all_work_ > 0 ? time_ / all_work_ : 0;
  return {{steps_, {}, Seconds(time_)},
          all_work_,
          raised(values_.times - time_ * time_ / std::max(steps_, 1.0), changes_.times),
          raised(values_.squares(rate), changes_.squares(rate))};
}

}  // namespace joulemark::detail::inline setting_tuning_folder

#include "analysis/excursion_filter.h"

#include <algorithm>
#include <cmath>

namespace joulemark::detail::inline analysis_folder {

ExcursionFilter::ExcursionFilter(const Channel& channel)
    : scale_(channel.scale), range_(channel.range), period_(channel.period) {}

double ExcursionFilter::rise(std::int64_t from, std::int64_t to) const {
  const double raw = static_cast<double>(to) - static_cast<double>(from);
  return (range_ > 0 ? std::remainder(raw, range_) : raw) * scale_;
}

double ExcursionFilter::jump_to(const Sample& sample) {
  if (sample.outcome == Outcome::lost) changed_.reset();
  if (sample.outcome != Outcome::ok || (changed_ && changed_->value == sample.value)) return 0;
  const auto before = std::exchange(changed_, sample);
  if (!before) return 0;
  const double length = seconds(std::max<Nanos>({sample.time - before->time, period_, 1ms}));
  const double watts = rise(before->value, sample.value) / length;
  const double off_course = (watts - usual_watts_) * length;
  if (watts < 0) return off_course;
  const double most = 4 * std::max(usual_watts_, 10.0);
  usual_watts_ += (std::min(watts, most) - usual_watts_) / 4;
  return watts > most ? off_course : 0;
}

bool ExcursionFilter::drop_excursion(const Sample& sample, double jump) {
  // The load may have changed meanwhile, so the jumps need not cancel exactly.
  double sum = jump;
  double largest = std::abs(jump);
  for (auto first = held_.end(); first != held_.begin();) {
    if ((--first)->jump == 0) continue;
    sum += first->jump;
    largest = std::max(largest, std::abs(first->jump));
    if (std::abs(sum) > 0.3 * largest || rise(first->before, sample.value) < 0) continue;
    held_.erase(first, held_.end());
    return true;
  }
  return false;
}

}  // namespace joulemark::detail::inline analysis_folder

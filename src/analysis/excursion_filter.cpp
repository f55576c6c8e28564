#include "analysis/excursion_filter.h"

namespace joulemark::detail {

ExcursionFilter::ExcursionFilter(const Channel& channel)
    : scale_(channel.scale), range_(channel.range), period_(channel.period) {}

double ExcursionFilter::rise(std::int64_t from, std::int64_t to) const {
  const double raw = static_cast<double>(to) - static_cast<double>(from);
  return (raw < -range_ / 2 ? raw + range_ : raw) * scale_;
}

int ExcursionFilter::jump_to(const Sample& sample) {
  if (sample.outcome == Outcome::lost) changed_.reset();
  if (sample.outcome != Outcome::ok || (changed_ && changed_->value == sample.value)) return 0;
  const auto before = std::exchange(changed_, sample);
  if (!before) return 0;
  previous_value_ = before->value;
  const double watts = rise(before->value, sample.value) /
                       seconds(std::max<Nanos>({sample.time - before->time, period_, 1ms}));
  if (watts < 0) return -1;
  const double most = 4 * std::max(usual_watts_, 10.0);
  usual_watts_ += (std::min(watts, most) - usual_watts_) / 4;
  return watts > most ? 1 : 0;
}

}  // namespace joulemark::detail

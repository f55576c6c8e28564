#include "optimize/loop_record.h"

#include <utility>

namespace joulemark::detail::inline optimize_folder {

void LoopRecord::recall(const std::vector<Point>& curve, bool per_step) {
  recalled_ = true;
  searches_ = 0;
  unchecked_ = curve;
  if (per_step) begin_model(curve);
}

void LoopRecord::begin_model(const std::vector<Point>& curve) {
  // A running loop must be safe from curves that are far from the usual ones.
  constexpr double doubt = 3;
  const Point& highest = curve.front();
  model_ = std::make_unique<LoopModel>(
      usual_curve(ladder_, highest.joules / highest.seconds, max_watts_, doubt), highest);
  for (const Point& point : curve) {
    const std::size_t rung = &point == &highest ? 0 : ladder_.rung_of(point.setting);
    probed_[rung] = Probed::wholly;
    if (rung > 0) model_->recall(rung, point);
  }
}

/// A curve without errors is from single probes, of steps that scattered as these do.
void LoopRecord::check_recalled(const Probe& probe) {
  const double scale = model_ ? 1 : probe.seconds / unchecked_.front().seconds;
  const double error = std::sqrt(2 * probe.variance / probe.measured);
  for (Point& point : unchecked_) {
    point = {point.setting, point.joules * scale, point.seconds * scale,
             point.time_error > 0 ? point.time_error : error};
  }
  begin_model(std::exchange(unchecked_, {}));
}

void LoopRecord::end_model() {
  // Work that never settles must not be searched all the time.
  patience_ = accepted_ >= 16 || recalled_ ? 2 : std::min(2 * patience_, 1024);
  earlier_ = earlier_ + model_->spending() + model_->doubt_of_mixed(misfits_.front());
  model_.reset();
  // No later probe can tell whether so few steps were slow by their setting or by their work.
  if (std::ranges::none_of(misfits_,
                           [](const Probe& misfit) { return misfit.joules.has_value(); })) {
    earlier_ = earlier_ + std::exchange(unresolved_, {});
    misfits_.clear();
  }
  probed_.assign(ladder_.size(), Probed::never);
  accepted_ = misfits_in_row_ = 0;
  recalled_ = false;
  ++searches_;
}

LoopRecord::Verdict LoopRecord::take(const Probe& probe) {
  if (!unchecked_.empty()) check_recalled(probe);
  if (!model_) {
    begin_model({{0, probe.joules.value_or(Joules{}), probe.seconds}});
    // The probes that did not fit the last model are of this work, the last of them surely.
    const std::vector<Probe> misfits = std::exchange(misfits_, {});
    accept(probe);
    for (const Probe& misfit : misfits)
      &misfit == &misfits.back() ? model_->observe(misfit) : model_->spend(misfit);
    return Verdict::taken;
  }
  const Normal surprise = model_->surprise(probe);
  const double deviations = std::abs(surprise.mean) / surprise.deviation();
  const bool fits = probed_[probe.rung] != Probed::wholly ||
                    std::abs(surprise.mean) <= misfit_change || deviations <= 4;
  misfits_in_row_ = fits ? 0 : misfits_in_row_ + 1;
  // In between, they are taken for noise, which widens the errors.
  if (misfits_in_row_ != 1 && misfits_in_row_ != patience_) {
    accept(probe);
    return deviations > 3 ? Verdict::surprising : Verdict::taken;
  }
  unresolved_ = unresolved_ + model_->spending_of_misfit(misfits_.emplace_back(probe));
  if (misfits_in_row_ == 1) return Verdict::doubted;
  end_model();
  return Verdict::changed;
}

void LoopRecord::accept(const Probe& probe) {
  model_->observe(probe);
  ++accepted_;
  probed_[probe.rung] =
      std::max(probed_[probe.rung], probe.joules ? Probed::wholly : Probed::cut_short);
  for (const Probe& stalled : std::exchange(misfits_, {})) spend(stalled.rung, stalled.steps);
  for (const Probe& earlier : std::exchange(uncounted_, {})) spend(earlier.rung, earlier.steps);
  unresolved_ = {};
}

void LoopRecord::spend(std::size_t rung, double steps) {
  if (model_) model_->spend(rung, steps);
  // The first probe has a recalled model made again.
  if (!model_ || !unchecked_.empty()) uncounted_.push_back({rung, steps});
}

std::vector<Point> LoopRecord::curve() const {
  std::vector<Point> points;
  for (std::size_t rung = 0; rung < ladder_.size(); ++rung) {
    if (probed_[rung] == Probed::wholly)
      points.emplace_back(model_->step_at(rung)).setting = ladder_.settings[rung];
  }
  return points;
}

Spending LoopRecord::spending(std::size_t rung, double steps) const {
  if (model_) return earlier_ + unresolved_ + model_->spending(rung, steps);
  for (const Probe& probe : uncounted_) steps += probe.steps;
  return earlier_ + unresolved_ + Spending{steps};
}

}  // namespace joulemark::detail::inline optimize_folder

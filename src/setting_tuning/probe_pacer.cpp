#include "setting_tuning/probe_pacer.h"

#include <bit>
#include <utility>

namespace joulemark::detail::inline setting_tuning_folder {
namespace {

constexpr Seconds sensor_delay{0.15};
/// While a setting is held, it is checked ever less often, down to this.
constexpr Seconds longest_check{20};
/// In between, the host's clock shows whether its steps have suddenly become slow.
constexpr Seconds glance_period{0.5};
constexpr double least_glance_steps = 16;
/// Where steps scatter, a probe grows until its mean is about this good, so that fewer steps go to
/// warming up.
constexpr double probe_error = 0.025;
constexpr double most_growth = 4;

}  // namespace

ProbePacer::ProbePacer(NoisySearch search, const Pacing& pacing, int waited)
    : search_(std::move(search)), pacing_(pacing) {
  search_.spend(0, waited);
  next_turn();
  schedule_.skipped = pacing_.warmup_steps + std::max(pacing_.wait_steps - waited, 0);
}

double ProbePacer::steps_in(Seconds length) const {
  return step_time_ > Seconds{} ? std::clamp(std::ceil(length / step_time_), 0.0, 1e8) : 0;
}

void ProbePacer::measure(double steps) {
  schedule_.skipped = 0;
  schedule_.measured = static_cast<int>(std::max(steps, 1.0));
  schedule_.trailing =
      step_time_ * steps > 2 * longest_check ? 0 : static_cast<int>(steps_in(sensor_delay));
}

void ProbePacer::next_turn() {
  const double least = pacing_.measured_steps;
  // A tenth more than the sensor needs, so that a second round is seldom needed.
  const double measured = std::max(steps_in(pacing_.shortest_probe * 1.1),
                                   std::clamp(search_.step_variance() / (probe_error * probe_error),
                                              least, most_growth * least));
  const double warmup = std::max<double>(pacing_.warmup_steps, steps_in(settling_time));
  turn_ = search_.ask(warmup + measured + steps_in(sensor_delay));
  measure(std::max(measured, std::min({turn_.held_for - warmup - steps_in(sensor_delay),
                                       search_.held_steps() / 2, steps_in(longest_check)})));
  rung_before_ = std::exchange(schedule_.rung, turn_.rung);
  if (turn_.rung != rung_before_) schedule_.skipped = static_cast<int>(warmup);
}

Probe ProbePacer::probe_of(const TimedTotals& totals, double steps) const {
  const bool by_work = by_work_.value_or(false) && totals.work > 0;
  const Seconds length = totals.sum.time_each();
  const double squares = by_work ? totals.squares_by_work : totals.squares;
  return {.rung = schedule_.rung,
          .steps = steps,
          .measured = totals.sum.steps,
          .seconds = length,
          .work = by_work ? totals.work / totals.sum.steps : 1,
          .variance = squares / totals.sum.steps / std::pow(length.count(), 2)};
}

void ProbePacer::observe(const TimedTotals& measured) {
  const StepTotals& sum = measured.sum;
  // A program's first moments are unlike the rest, and would make the highest setting look slow.
  const bool starting = step_time_ <= Seconds{} && sum.seconds < pacing_.shortest_probe;
  if (sum.steps > 0) step_time_ = sum.time_each();
  pending_steps_ += schedule_.length();
  if (sum.steps <= 0 || starting) {
    search_.spend(schedule_.rung, std::exchange(pending_steps_, 0));
    next_turn();
    if (schedule_.rung != rung_before_) pending_ = {};
    // After a gap, the setting may just have been made again.
    schedule_.skipped = std::max(schedule_.skipped, static_cast<int>(steps_in(settling_time)));
    return;
  }
  pending_.add(measured);
  const StepTotals& whole = pending_.sum;
  if (whole.seconds < pacing_.shortest_probe || whole.steps < pacing_.measured_steps) {
    measure(std::max(steps_in((pacing_.shortest_probe - whole.seconds) * 1.1),
                     pacing_.measured_steps - whole.steps));
    return;
  }
  // Dividing by work would add scatter to steps whose time does not follow it.
  if (!by_work_ && pending_.work > 0) by_work_ = pending_.squares_by_work <= 1.5 * pending_.squares;
  by_work_ = by_work_.value_or(false);
  Probe probe = probe_of(pending_, std::max(std::exchange(pending_steps_, 0), whole.steps));
  probe.joules = whole.joules_each();
  pending_ = {};
  search_.tell(probe);
  next_turn();
}

bool ProbePacer::wants_glance(int position) const {
  if (turn_.rung == 0 || pending_steps_ > 0 || position < NoisySearch::first_glance ||
      position >= schedule_.skipped + schedule_.measured)
    return false;
  if (holds())
    return position % static_cast<int>(std::max(steps_in(glance_period), least_glance_steps)) == 0;
  return turn_.may_be_cut && std::has_single_bit(static_cast<unsigned>(position));
}

bool ProbePacer::glance(const TimedTotals& latest, int position) {
  if (latest.sum.steps < NoisySearch::first_glance || latest.sum.seconds <= Seconds{}) return false;
  // A held setting became slow at some point since the glance before the last one.
  const double steps = holds() ? std::min<double>(1.5 * latest.sum.steps, position) : position;
  const Probe probe = probe_of(latest, steps);
  if (!search_.is_hopeless(probe)) return false;
  pending_ = {};
  search_.spend(probe.rung, position - probe.steps);
  search_.tell(probe);
  next_turn();
  return true;
}

std::optional<Seconds> ProbePacer::longest_step() const {
  if (step_time_ <= Seconds{}) return std::nullopt;
  return std::max(20 * step_time_, Seconds(2));
}

}  // namespace joulemark::detail::inline setting_tuning_folder

#include "optimize/drifting_curve.h"

#include <array>
#include <limits>

namespace joulemark::detail::inline optimize_folder {
namespace {

struct DriftGuess {
  double deviation = 0;  ///< After a thousand steps.
  double chance = 0;

  [[nodiscard]] double for_each_step() const { return deviation * deviation / 1000; }
};

struct NoiseGuess {
  double factor = 1;     ///< For the variance that a reading's steps suggest.
  double deviation = 0;  ///< On top of that.
  double chance = 0;
};

constexpr auto level_drifts =
    std::to_array<DriftGuess>({{0.002, 0.45}, {0.012, 0.4}, {0.05, 0.13}, {0.2, 0.02}});
constexpr auto effect_drifts =
    std::to_array<DriftGuess>({{0.005, 0.85}, {0.06, 0.13}, {0.4, 0.02}});
// Steps scatter less than it seems where the host runs ahead of the GPU, and more where long ones
// come in runs.
constexpr auto noise_guesses = std::to_array<NoiseGuess>(
    {{0.2, 0.001, 0.15}, {1, 0.001, 0.65}, {1, 0.008, 0.13}, {3, 0.025, 0.06}, {8, 0.1, 0.01}});

/// Evidence fades over some hundred readings, so that another guess can take over.
constexpr double evidence_kept = 0.995;
constexpr double worst_evidence = -30;

}  // namespace

DriftingCurve::DriftingCurve(const Belief& effects) : level_(effects.size()), seen_(level_) {
  std::vector<double> means(level_ + 3);
  for (std::size_t rung = 0; rung < level_; ++rung) {
    means[rung] = effects.mean(rung);
    spreads_.push_back(std::sqrt(effects.variance(rung)));
  }
  Belief belief(means, [&](std::size_t first, std::size_t second) {
    return std::max(first, second) < level_ ? effects.covariance(first, second) : 0;
  });
  belief.disturb(level_, 1e3);
  for (const DriftGuess& level : level_drifts) {
    for (const DriftGuess& effect : effect_drifts) {
      for (const NoiseGuess& noise : noise_guesses) {
        filters_.push_back({belief, level.for_each_step(), effect.for_each_step(), noise.factor,
                            noise.deviation * noise.deviation,
                            std::log(level.chance * effect.chance * noise.chance)});
      }
    }
  }
  weigh();
}

void DriftingCurve::recall(std::size_t rung, const Normal& effect) {
  constexpr double steps_since = 20'000;
  allow_for_cliff(rung, effect.mean - this->effect(rung).mean,
                  this->effect(rung).variance + effect.variance);
  for (Filter& filter : filters_) {
    const double drift =
        filter.effect_drift * steps_since * std::pow(std::min(spreads_[rung], 0.02), 2);
    filter.belief.observe(rung, effect.mean, effect.variance + drift);
  }
}

void DriftingCurve::pass(double steps) {
  for (Filter& filter : filters_) {
    filter.belief.disturb(level_, filter.level_drift * steps);
    filter.belief.disturb(spreads_, filter.effect_drift * steps);
    for (std::size_t rung = 1; rung < level_; ++rung)
      filter.belief.disturb(rung,
                            filter.effect_drift * steps * spreads_[rung] * spreads_[rung] / 8);
  }
}

Normal DriftingCurve::foresee(std::size_t rung, double noise_variance) const {
  return of({{level_}, {rung}}, noise_variance);
}

// Some curves fall off a cliff. A smooth one through such a reading would be wrong at all rungs.
void DriftingCurve::allow_for_cliff(std::size_t rung, double miss, double variance) {
  const bool was_seen = seen_[rung];
  seen_[rung] = true;
  if (rung == 0 || was_seen || miss * miss < 9 * variance) return;
  std::vector<double> below(level_);
  for (std::size_t lower = rung; lower < level_ && (lower == rung || !seen_[lower]); ++lower)
    below[lower] = 1;
  for (Filter& filter : filters_) filter.belief.disturb(below, miss * miss);
}

void DriftingCurve::observe(std::size_t rung, const Normal& reading) {
  const Normal expected = foresee(rung, reading.variance);
  allow_for_cliff(rung, reading.mean - expected.mean, expected.variance);
  double best = -std::numeric_limits<double>::infinity();
  for (Filter& filter : filters_) {
    const double noise = reading.variance * filter.noise_factor + filter.noise_floor;
    const Normal foreseen = filter.belief.of({{level_}, {rung}}) + Normal{0, noise};
    const double z = (reading.mean - foreseen.mean) / foreseen.deviation();
    filter.evidence = filter.evidence * evidence_kept - z * z / 2 - std::log(foreseen.deviation());
    best = std::max(best, filter.evidence);
    filter.belief.observe({{level_}, {rung}}, reading.mean, noise);
  }
  for (Filter& filter : filters_)
    filter.evidence = std::max(filter.evidence - best, worst_evidence);
  weigh();
}

void DriftingCurve::add(Tally tally, std::size_t rung, double weight) {
  for (Filter& filter : filters_) filter.belief.add_to(index_of(tally), {rung, weight});
}

void DriftingCurve::weigh() {
  double sum = 0;
  for (Filter& filter : filters_) sum += filter.weight = std::exp(filter.prior + filter.evidence);
  for (Filter& filter : filters_) filter.weight /= sum;
}

Normal DriftingCurve::of(Belief::Sum sum, std::optional<double> noise_variance) const {
  double mean = 0;
  double square = 0;
  for (const Filter& filter : filters_) {
    Normal part = filter.belief.of(sum);
    if (noise_variance) part.variance += *noise_variance * filter.noise_factor + filter.noise_floor;
    mean += filter.weight * part.mean;
    square += filter.weight * (part.variance + part.mean * part.mean);
  }
  return {mean, std::max(square - mean * mean, 0.0)};
}

}  // namespace joulemark::detail::inline optimize_folder

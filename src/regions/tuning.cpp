#include "regions/tuning.h"

#include <cmath>

namespace joulemark::detail {
namespace {

/// Enough to find the timing, and few enough to keep hundreds of trials quick.
constexpr std::size_t levels_while_tuning = 24;

/// A timing or a prior whose deviance is this far above another's is out of the question.
constexpr double hopeless = 100;

/// Drift and noise are reckoned in parts of this.
double scale_of(const Series& series) { return std::max(series.mean_watts, 1e-3); }

double level_spread(const Series& series, const SensorTraits& traits) {
  return std::max({traits.swing.value, 1.5 * scale_of(series), series.peak_watts});
}

/// What is usual for each term, and the least that is believed of it, in parts of the mean power.
constexpr std::array<double, drift_kinds + 1> usual_spreads{0.02, 0.02, 0.02, 0.05, 0.01};
constexpr std::array<double, drift_kinds + 1> least_spreads{0.0003, 0.0003, 0.001, 0.0003, 0.001};

struct Trial {
  SensorTiming timing;
  Prior prior;
  double deviance = 0;
};

using ScoredLag = std::pair<double, Nanos>;

class Tuner {
 public:
  Tuner(const Series& series, const SensorTraits& traits, const Timeline& timeline)
      : series_(series), timeline_(timeline), scale_(scale_of(series)) {
    usual_.level = level_spread(series, traits);
    usual_.mean = 10 * usual_.level;
    for (std::size_t term = 0; term < usual_spreads.size(); ++term)
      usual_.spreads[term] = usual_spreads[term] * scale_;
    // A sensor that publishes in steps does so a little after the time that it measured.
    latency_ =
        !series.cumulative || traits.period > 5ms ? std::min<Nanos>(series.period / 10, 10ms) : 0ns;
  }

  /// The best lag and prior for a window. It adds each lag that may fit to `trials`, and returns
  /// the least deviance.
  double explore(Nanos window, double penalty, std::vector<Trial>& trials) const {
    Trial best = with_best_prior({window, 0ns}, usual_);
    const Nanos earliest = -series_.doubt - latency_ / 2;
    const Nanos latest = series_.doubt + 3 * latency_;
    if (latest - earliest > 200us) {
      const Nanos sharpness =
          series_.cumulative ? series_.period : std::min(window, series_.period);
      const auto steps = std::clamp<std::int64_t>(
          (latest - earliest) / std::max<Nanos>(sharpness / 12, 1us), 6, 24);
      const Nanos step = (latest - earliest) / steps;
      std::vector<ScoredLag> scored;
      for (std::int64_t i = 0; i <= steps; ++i)
        scored.push_back(scored_lag({window, earliest + i * step}, best.prior));
      ScoredLag chosen = std::ranges::min(scored);
      const double bar = chosen.first + hopeless;
      for (const Nanos finer : {step / 3, step / 9}) {
        chosen = std::min({chosen, scored_lag({window, chosen.second - finer}, best.prior),
                           scored_lag({window, chosen.second + finer}, best.prior)});
      }
      best = std::min(best, with_best_prior({window, chosen.second}, best.prior),
                      [](const Trial& a, const Trial& b) { return a.deviance < b.deviance; });
      for (const auto& [deviance, other] : scored) {
        if (deviance > bar) continue;
        const SensorTiming timing{window, other};
        trials.push_back({timing, best.prior, score(design(timing), timing, best.prior) + penalty});
      }
    }
    best.deviance += penalty;
    trials.push_back(best);
    return best.deviance;
  }

  /// The best prior with no levels, and no drift that goes by regions or marks.
  [[nodiscard]] Trial without_regions(const Trial& full) const {
    Prior prior = full.prior;
    prior.level /= 1000;
    for (const DriftKind kind : {fast_drift, slow_drift}) {
      prior.spreads[kind] = std::hypot(prior.spreads[kind], prior.spreads[own_drift] / 2,
                                       prior.spreads[edge_drift] / 2);
    }
    prior.spreads[own_drift] = prior.spreads[edge_drift] = 0;
    return with_best_prior(full.timing, prior);
  }

 private:
  [[nodiscard]] Design design(SensorTiming timing) const {
    return {series_, timing, timeline_, {}, levels_while_tuning};
  }

  [[nodiscard]] double lag_penalty(Nanos lag) const {
    const Nanos excess = abs(lag) - series_.doubt;
    if (excess <= 0ns) return 0;
    const double sigmas =
        seconds(excess) / seconds(std::max<Nanos>(lag > 0ns ? latency_ : latency_ / 4, 1us));
    return sigmas * sigmas;
  }

  /// With few readings, likelihood alone would make drift vanish and errors look small.
  [[nodiscard]] double score(const Design& model, SensorTiming timing, const Prior& prior) const {
    double total = Evidence(model, prior).deviance() + lag_penalty(timing.lag);
    for (std::size_t term = 0; term < prior.spreads.size(); ++term) {
      if (prior.spreads[term] == 0) continue;
      const double sigmas = std::log(prior.spreads[term] / usual_.spreads[term]) / std::log(5.0);
      total += sigmas * sigmas;
    }
    return total;
  }

  [[nodiscard]] ScoredLag scored_lag(SensorTiming timing, const Prior& prior) const {
    const Design model = design(timing);
    return {Evidence(model, prior).rescaled_deviance() + lag_penalty(timing.lag), timing.lag};
  }

  /// A search along each spread in turn, and along all together, in ever smaller factors.
  [[nodiscard]] Trial with_best_prior(SensorTiming timing, const Prior& start) const {
    const Design model = design(timing);
    Trial best{timing, start, score(model, timing, start)};
    const std::size_t terms = start.spreads.size();
    const auto improves = [&](std::size_t which, double factor) {
      Prior prior = best.prior;
      for (std::size_t term = 0; term < terms; ++term) {
        if ((which != terms && which != term) || prior.spreads[term] == 0) continue;
        prior.spreads[term] =
            std::clamp(prior.spreads[term] * factor, least_spreads[term] * scale_, 10 * scale_);
      }
      if (prior.spreads == best.prior.spreads) return false;
      const double deviance = score(model, timing, prior);
      if (!(deviance < best.deviance)) return false;
      best = {timing, prior, deviance};
      return true;
    };
    for (const double factor : {3.0, 2.0, 1.4}) {
      for (std::size_t which = terms + 1; which-- > 0;) {
        const double direction = improves(which, factor) ? factor : 1 / factor;
        while (improves(which, direction)) {
        }
      }
    }
    return best;
  }

  const Series& series_;
  const Timeline& timeline_;
  double scale_;
  Prior usual_;
  Nanos latency_{};
};

}  // namespace

Tuning tune(const Series& series, const SensorTraits& traits, const Timeline& timeline,
            std::map<Nanos, int> defeats) {
  const Tuner tuner(series, traits, timeline);
  std::vector<Trial> trials;
  std::map<Nanos, double> deviances;
  if (series.cumulative || traits.window) {
    tuner.explore(series.cumulative ? 0ns : std::max<Nanos>(traits.window.value_or(0ns), 1us), 0,
                  trials);
  } else {
    // NVIDIA's cards mostly average one period or one second. A sensor that is blind for part of
    // the time, or is of no known kind, must prove itself.
    for (const Nanos window : {100ms, 1000ms, 25ms, 10ms, 50ms, 200ms, 500ms}) {
      const bool usual =
          window == 100ms || window == 1s || (window == 10ms && series.period < 50ms);
      const double penalty = window == 25ms ? 10 : 20;
      // A window that has lost twice gets another chance only now and then.
      const bool rests = defeats[window] >= 2 && defeats[window] % 4 != 0;
      deviances[window] = rests ? HUGE_VAL : tuner.explore(window, usual ? 0 : penalty, trials);
    }
  }
  std::ranges::stable_sort(trials, {}, &Trial::deviance);
  Tuning tuning{trials.front().timing, trials.front().prior};
  for (const auto& [window, deviance] : deviances) {
    if (window != tuning.timing.window && deviance > trials.front().deviance + hopeless)
      tuning.defeats[window] = defeats[window] + 1;
  }
  if (const Trial plain = tuner.without_regions(trials.front());
      plain.deviance < trials.front().deviance + hopeless) {
    tuning.plain = plain.prior;
  }
  const auto odds = [&](const Trial& trial) {
    return std::exp((trials.front().deviance - trial.deviance) / 2);
  };
  constexpr std::size_t most_rivals = 12;
  double sum = 1;
  for (const Trial& trial : std::span(trials).subspan(1)) {
    if (odds(trial) < 0.01 || tuning.rivals.size() == most_rivals) break;
    tuning.rivals.emplace_back(trial.timing, odds(trial));
    sum += odds(trial);
  }
  for (auto& rival : tuning.rivals) rival.second /= sum;
  return tuning;
}

Evidence adapt(const Design& design, const Series& series, const SensorTraits& traits,
               Prior& prior) {
  prior.level = level_spread(series, traits);
  prior.mean = 10 * prior.level;
  const auto scale_by = [&](double factor) {
    for (std::size_t term = 0; term < prior.spreads.size(); ++term) {
      prior.spreads[term] =
          std::max(prior.spreads[term] * factor, least_spreads[term] * scale_of(series));
    }
  };
  scale_by(1);
  Evidence first(design, prior);
  if (design.watts.size() < 50 || std::abs(std::log(first.misfit())) < 0.5) return first;
  scale_by(std::sqrt(first.misfit()));
  return {design, prior};
}

}  // namespace joulemark::detail

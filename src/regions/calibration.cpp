#include "regions/calibration.h"

#include <utility>

#include "regions/fitted_power.h"
#include "regions/utilization.h"

namespace joulemark::detail::inline regions_folder {
namespace {

/// An account whose deviance is this far above another's is out of the question.
constexpr double hopeless = 100;

/// The largest sudden change of power in an account, in parts of the readings' range, if that is
/// more than noise.
double sharpness(const FitModel& model, const Candidate& candidate) {
  const Series& series = model.series;
  const TermValues sizes =
      Solution(Response(model, candidate.timing), candidate.prior.variances()).sizes();
  const FittedPower power(model, candidate.timing, sizes);
  const auto watts = [&](double time) {
    return power.joules(std::array{Interval{time, time + model.period}}) / model.period;
  };
  double largest = sizes.columns.size() > 0 ? sizes.columns.lpNorm<Eigen::Infinity>() : 0;
  for (const Update& update : series.updates) {
    const double time = seconds(update.end - series.from);
    largest = std::max(largest, std::abs(watts(time + 2 * model.period) - watts(time)));
  }
  const double range = series.peak_watts - series.least_watts;
  return largest / std::max(range, 0.1 * model.mean_watts);
}

/// Whether the readings change faster than a mean over so long a time could, even if some are late.
bool too_sudden(const Series& series, const SensorTraits& traits, Nanos averaging) {
  const double most = 2.5 * std::max(series.peak_watts, traits.swing.value) / seconds(averaging);
  const auto sudden = [&](const Update& before, const Update& after) {
    return before.suspicion == 0 && after.suspicion == 0 &&
           std::abs(after.watts - before.watts) >
               most * seconds(after.end - before.end + 2 * series.doubt);
  };
  return std::ranges::adjacent_find(series.updates, sudden) != series.updates.end();
}

/// Sorts them, gives them probabilities, and drops those that have next to none.
void weigh(std::vector<Candidate>& candidates) {
  // The model is never quite true, so differences in deviance count for a quarter of their worth.
  constexpr double tempering = 4;
  std::ranges::stable_sort(candidates, {}, &Candidate::deviance);
  const double least = candidates.front().deviance;
  double sum = 0;
  for (Candidate& candidate : candidates)
    sum += candidate.probability = std::exp((least - candidate.deviance) / (2 * tempering));
  std::erase_if(candidates,
                [](const Candidate& candidate) { return candidate.probability < 0.005; });
  for (Candidate& candidate : candidates) candidate.probability /= sum;
}

}  // namespace

struct Calibrator::Start {
  std::size_t averaging = 0;  ///< Index into the traits'.
  double penalty = 0;
  bool unusual = false;
  TimingSearch search;
  Candidate rough;
};

Calibrator::Calibrator(SensorTraits traits)
    : traits_(std::move(traits)), evidence_(traits_.averagings.size()) {}

const SensorTraits& Calibrator::observe(const Series& series) {
  if (const auto idle = idle_power(series)) traits_.idle = idle;
  traits_.noisy = series.noisy;
  return traits_;
}

bool Calibrator::search_due(const FitModel& model) {
  bool due = ++stretches_ >= next_search_;
  // Ever new names must not cause a search in every stretch.
  if (!due && searches_ > 10 + stretches_ / 30) return false;
  // An averaging that quiet readings left open may show in lively ones.
  const double range = model.series.peak_watts - model.series.least_watts;
  const auto rival = [&](const auto& entry) {
    return entry.first.averaging != timings_.front().first.averaging && entry.second > 0.05;
  };
  due = due || (range > 0.3 * model.mean_watts && std::ranges::any_of(timings_, rival));
  for (const Cells::Role& role : model.cells.roles) {
    if (role.count >= Cells::loop_count && searched_loops_.insert(role.key).second) due = true;
  }
  if (due) next_search_ = 4 * stretches_;
  return due;
}

/// A rough fit for each averaging that is worth a closer look.
std::vector<Calibrator::Start> Calibrator::starts(const FitModel& model) {
  std::vector<Start> all;
  double least = HUGE_VAL;
  for (std::size_t i = 0; i < evidence_.size(); ++i) {
    // Old evidence fades, as it may be the fault of one stretch.
    evidence_[i] *= 0.7;
    if (evidence_[i] > hopeless) continue;
    const auto [length, penalty] = traits_.averagings[i];
    if (!all.empty() &&
        (length > 30 * model.series.period || too_sudden(model.series, traits_, length))) {
      evidence_[i] = 3 * hopeless;
      continue;
    }
    // A sensor with an unusual period most likely averages that period, or else 10 ms.
    const Nanos period = model.series.period;
    const bool own_period = model.series.on_grid && abs(period - usual_period) > 20ms &&
                            abs(length - period) < period / 10;
    const double unlikeliness = own_period || (length == 10ms && period < 50ms) ? 0 : penalty;
    // A long averaging can be reconciled with suspect updates only by faults, which are rare.
    const double faults = length >= 4 * period && model.series.has_suspects() ? 30 : 0;
    const TimingSearch search(model, traits_, length);
    all.push_back({i, unlikeliness + faults + evidence_[i], unlikeliness >= SensorTraits::unusual,
                   search, search.rough()});
    least = std::min(least, all.back().rough.deviance + all.back().penalty);
  }
  // A rise of the power can make up for anything under a short averaging, and jumps for much under
  // a long one. An unusual averaging must lead from the start.
  const double allowed = 50 + 2 * static_cast<double>(model.series.updates.size());
  std::vector<Start> kept;
  for (const Start& start : all) {
    const double behind = start.rough.deviance + start.penalty - least;
    const bool is_short = traits_.averagings[start.averaging].length <= usual_period;
    if (start.unusual ? behind <= 0 : is_short || behind <= allowed) {
      kept.push_back(start);
    } else {
      evidence_[start.averaging] = 3 * hopeless;
    }
  }
  return kept;
}

std::vector<Candidate> Calibrator::search(const FitModel& model) {
  ++searches_;
  const std::vector<Start> tried = starts(model);
  std::vector<Candidate> found;
  std::vector<double> totals;  // For each start, the least deviance with the old evidence.
  double least_short = HUGE_VAL;
  for (const Start& start : tried) {
    double least = HUGE_VAL;
    for (Candidate& candidate : start.search.refine(start.rough)) {
      if (traits_.averagings[start.averaging].length <= usual_period) {
        least_short = std::min(least_short, candidate.deviance);
      } else if (std::isfinite(least_short) &&
                 sharpness(model, candidate) < (start.unusual ? 0.8 : 0.45)) {
        // Smooth readings prove no long averaging, for the power itself may be smooth.
        candidate.deviance = std::max(candidate.deviance, least_short + 1);
      }
      least = std::min(least, candidate.deviance);
      candidate.deviance += start.penalty;
      found.push_back(std::move(candidate));
    }
    totals.push_back(least + evidence_[start.averaging]);
  }
  for (std::size_t i = 0; i < tried.size(); ++i)
    evidence_[tried[i].averaging] = std::min(totals[i] - std::ranges::min(totals), 3 * hopeless);

  weigh(found);
  timings_.clear();
  for (const Candidate& candidate : found)
    timings_.emplace_back(candidate.timing, candidate.probability);
  learned_ = found.front().prior.learned();
  const Start& winner =
      *std::ranges::find(tried, found.front().timing.averaging,
                         [](const Start& start) { return start.rough.timing.averaging; });
  bounds_ = winner.search.bounds(found.front());
  if (auto plain = winner.search.plain_if_enough(found.front().timing))
    found.insert(found.begin(), std::move(*plain));
  return found;
}

Candidate Calibrator::recall(const FitModel& model) const {
  Candidate candidate{timings_.front().first, Prior(model)};
  candidate.prior.recall(learned_);
  return candidate;
}

void Calibrator::adapt(const Response& response, Prior& prior) {
  prior.fit(response, Prior::Groups::rise, 8);
  learned_ = prior.learned();
}

std::vector<Candidate> Calibrator::recall_rivals(const FitModel& model) const {
  std::vector<Candidate> rivals;
  for (const auto& [timing, probability] : std::span(timings_).subspan(1)) {
    if (probability < 0.02) break;
    Candidate& rival = rivals.emplace_back(Candidate{timing, recall(model).prior, 0, probability});
    rival.prior.fit(Response(model, timing), Prior::Groups::rise, 5);
  }
  return rivals;
}

}  // namespace joulemark::detail::inline regions_folder

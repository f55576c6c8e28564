#include "regions/prior.h"

#include "base/quantile.h"

namespace joulemark::detail::inline regions_folder {
namespace {

/// Standard deviations, in parts of the mean power or of the contrast.
struct Sizes {
  double usual = 0;
  double least = 0;
  double wide = 0;  ///< The least that errors are worked out with.
  double most = 0;  ///< That figures are worked out with.
  bool of_contrast = false;
  double reluctance = 0;  ///< Of a group to rise above the floor. With 0, none may.
};

// clang-format off
constexpr std::array<Sizes, family_count> family_sizes{{
    // usual  least   wide  most  of_contrast  reluctance
    {10,      10,     10,   10,   true,        0},  // base
    {0.002,   0.0002, 0,    1,    false,       3},  // drift
    {0.02,    0.001,  0.05, 1,    false,       2},  // settling
    {0.02,    0.0005, 0.01, 1,    false,       2},  // flutter
    {0.004,   0.0003, 0,    0.3,  false,       0},  // noise
    {0.05,    0.001,  0,    0.5,  false,       3},  // jitter
    {1,       1,      1,    1,    false,       0},  // fault
    {0.02,    0.001,  0.01, 0.5,  false,       1},  // call
    {0.2,     0.002,  1,    1.5,  true,        1},  // lone
    {0.02,    0.001,  0.02, 1,    false,       2},  // edge
    {0.3,     0.01,   1,    1.5,  true,        1},  // turn
    {0.7,     0.005,  1.6,  1,    true,        1},  // level
    {0.1,     0.005,  0.3,  0.5,  false,       1},  // variant
    {0.05,    0.005,  0.2,  0.3,  false,       2},  // slope
    {0.2,     0.01,   0.3,  2.5,  true,        2},  // burst
    {0.03,    0.002,  0.05, 0.15, false,       2},  // shape
}};
// clang-format on

const Sizes& sizes_of(Family family) { return family_sizes[static_cast<std::size_t>(family)]; }

/// How far a floor may lie from the usual one: a standard deviation of its logarithm.
constexpr double leeway = 3.2;

double square(double value) { return value * value; }

}  // namespace

Prior::Prior(const FitModel& model) : model_(&model) {
  for (std::size_t family = 0; family < family_count; ++family)
    floors_[family] = usual(static_cast<Family>(family));
  for (std::size_t group = 0; group < model.groups.size(); ++group)
    variances_.push_back(floor_of(group));
}

double Prior::variance_of(Family family, double size) const {
  return square(size * (sizes_of(family).of_contrast ? model_->contrast : model_->mean_watts));
}

double Prior::usual(Family family) const {
  const Series& series = model_->series;
  double size = sizes_of(family).usual;
  // Without a grid, a power reading may be of any age up to a period.
  if (family == Family::jitter && !series.cumulative && !series.on_grid)
    size += 0.4 * seconds(series.doubt) / model_->period;
  return variance_of(family, size);
}

double Prior::least(Family family) const {
  const Sizes& sizes = sizes_of(family);
  // What a loop's first moments seem to show must not outweigh what utilization says.
  const bool distrusted =
      model_->expects() && (family == Family::turn || family == Family::settling);
  return variance_of(family, distrusted ? 4 * sizes.wide : sizes.least);
}

double Prior::floor_of(std::size_t group) const {
  return floors_[static_cast<std::size_t>(model_->groups[group].family)];
}

Prior::Learned Prior::learned() const {
  Learned result{floors_};
  std::vector<double> flutters;
  for (std::size_t group = 0; group < variances_.size(); ++group) {
    const auto [family, key] = model_->groups[group];
    if (family == Family::flutter) flutters.push_back(variances_[group]);
    if (key == 0) continue;
    double& raised = result.raised[{family, key}];
    raised = std::max(raised, variances_[group]);
  }
  result.floors[static_cast<std::size_t>(Family::flutter)] = median(flutters);
  return result;
}

void Prior::recall(const Learned& learned) {
  for (std::size_t family = 0; family < family_count; ++family) {
    const auto kind = static_cast<Family>(family);
    floors_[family] =
        std::max(sizes_of(kind).of_contrast ? usual(kind) : learned.floors[family], least(kind));
  }
  for (std::size_t group = 0; group < variances_.size(); ++group) {
    const auto [family, key] = model_->groups[group];
    const auto known = key == 0 ? learned.raised.end() : learned.raised.find({family, key});
    variances_[group] = known == learned.raised.end() ? floor_of(group) : known->second;
  }
}

bool Prior::ignored(Family family) const {
  return ignores_loops_ &&
         (family >= Family::level || family == Family::call || family == Family::lone);
}

void Prior::ignore_loops() {
  ignores_loops_ = true;
  for (std::size_t group = 0; group < variances_.size(); ++group) {
    if (ignored(model_->groups[group].family)) variances_[group] = 0;
  }
}

double Prior::fit(const Response& response, Groups groups, int most_rounds) {
  double before = HUGE_VAL;
  for (int round = 0;; ++round) {
    const Solution solution(response, variances_);
    const double deviance = solution.deviance() + penalty();
    if (round == most_rounds || std::abs(before - deviance) < 0.5) return deviance;
    improve(solution.pulls(), groups);
    before = deviance;
  }
}

// This is MacKay's fixed point, with the slopes of penalty() added to the pulls.
void Prior::improve(std::span<const Pull> pulls, Groups groups) {
  std::array<Pull, family_count> sums{};
  for (std::size_t group = 0; group < variances_.size(); ++group) {
    const Family family = model_->groups[group].family;
    if (ignored(family)) continue;
    const double floor = floor_of(group);
    const double reluctance = sizes_of(family).reluctance;
    double& variance = variances_[group];
    const double resistance =
        variance > floor ? reluctance / (1 + std::log(variance / floor)) : reluctance;
    const double wanted = variance * pulls[group].up / (pulls[group].down + resistance + 1e-12);
    Pull& sum = sums[static_cast<std::size_t>(family)];
    if (groups == Groups::rise && reluctance > 0 && wanted > floor) {
      variance = std::min(wanted, variance_of(family, sizes_of(family).most));
      sum.up += resistance;
    } else {
      variance = 0;
      sum.up += pulls[group].up;
      sum.down += pulls[group].down;
    }
  }
  for (std::size_t number = 1; number < family_count; ++number) {
    const auto family = static_cast<Family>(number);
    const Sizes& sizes = sizes_of(family);
    constexpr double damping = 0.3;
    const double homeward = 2 * std::log(floors_[number] / usual(family)) / square(leeway);
    const double factor = (sums[number].up + damping + std::max(-homeward, 0.0)) /
                          (sums[number].down + damping + std::max(homeward, 0.0));
    floors_[number] = std::max(std::min(floors_[number] * factor, variance_of(family, sizes.most)),
                               least(family));
  }
  for (std::size_t group = 0; group < variances_.size(); ++group) {
    if (!ignored(model_->groups[group].family))
      variances_[group] = std::max(variances_[group], floor_of(group));
  }
}

double Prior::penalty() const {
  double sum = 0;
  for (std::size_t family = 0; family < family_count; ++family)
    sum += square(std::log(floors_[family] / usual(static_cast<Family>(family))) / leeway);
  for (std::size_t group = 0; group < variances_.size(); ++group) {
    if (variances_[group] <= floor_of(group)) continue;
    sum += sizes_of(model_->groups[group].family).reluctance *
           std::log1p(std::log(variances_[group] / floor_of(group)));
  }
  return sum;
}

std::vector<double> Prior::widened() const {
  std::vector<double> wide = variances_;
  for (std::size_t group = 0; group < wide.size(); ++group) {
    const Family family = model_->groups[group].family;
    wide[group] = std::max(wide[group], variance_of(family, sizes_of(family).wide));
    // Readings that drift slowly through the updates look steadier than their times are.
    if (family == Family::jitter && !model_->series.on_grid)
      wide[group] = std::max(wide[group], usual(family));
  }
  widen_holes(wide);
  return wide;
}

std::vector<double> Prior::widened_without_loops() const {
  std::vector<double> wide = widened();
  for (std::size_t group = 0; group < wide.size(); ++group) {
    if (ignored(model_->groups[group].family)) wide[group] = 0;
  }
  return wide;
}

/// Where updates are missing, power may have done anything.
void Prior::widen_holes(std::vector<double>& wide) const {
  const std::vector<double>& slots = model_->slots;
  const std::vector<Update>& updates = model_->series.updates;
  const auto time_of = [&](std::size_t update) {
    return seconds(updates[update].end - model_->series.from);
  };
  std::size_t next = 0;
  for (const FitModel::Term& term : model_->terms) {
    if (term.form != FitModel::Form::slot_on || term.index == 0) continue;
    while (next < updates.size() && time_of(next) <= slots[term.index]) ++next;
    if (next == 0 || next == updates.size() || !model_->series.hole_before(next)) continue;
    const double periods = (time_of(next) - time_of(next - 1)) / model_->period;
    wide[term.group] =
        std::max(wide[term.group], square(1.5 * model_->contrast) / periods / term.scale);
  }
}

}  // namespace joulemark::detail::inline regions_folder

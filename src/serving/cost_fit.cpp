#include "serving/cost_fit.h"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <cmath>
#include <limits>
#include <tuple>

namespace joulemark::detail::inline serving_folder {
namespace {

/// Servers range from decoding beside a prefill to stopping for it. The likeliest comes first.
constexpr std::array stalls{0.98, 0.7, 0.0};

/// Before any readings: which part of the power above the base each term draws while it runs, and
/// how far off that may be. A steady load cannot tell the terms apart, and so stays near these.
struct Usual {
  double part;
  double doubt;
};
constexpr std::array<Usual, term_count> usual_parts{
    {{0.75, 0.3}, {1.1, 0.3}, {0.1, 0.15}, {0.15, 0.15}}};
constexpr Usual usual_base{0.3, 0.3};

/// However long a run is, the model's own faults leave it worth only so many readings.
constexpr double most_evidence = 300;

/// The middles of the stretches of `width` between two times that have readings; or of about `most`
/// of them, evenly spread.
std::vector<double> times_between(const Readings& readings, double from, double to, double width,
                                  std::size_t most) {
  std::vector<double> times;
  const auto count = static_cast<std::size_t>(std::max(to - from, 0.0) / width);
  for (std::size_t index = 0; index < count; ++index) {
    const double time = from + (static_cast<double>(index) + 0.5) * width;
    if (readings.mean(time, width)) times.push_back(time);
  }
  const std::size_t stride = times.size() / most + 1;
  for (std::size_t index = 0; index * stride < times.size(); ++index)
    times[index] = times[index * stride];
  times.resize((times.size() + stride - 1) / stride);
  return times;
}

/// Leaves out the times that have none.
std::vector<Look> looks_at(const Readings& readings, const std::vector<double>& times,
                           double width) {
  std::vector<Look> looks;
  for (const double time : times) {
    if (const auto watts = readings.mean(time, width)) looks.push_back({time, *watts});
  }
  return looks;
}

/// Added to each misfit that is compared, so that noise does not choose among near-perfect fits.
double least_difference(const CostFit::Result& fit) { return std::pow(0.005 * fit.busy_watts, 2); }

/// Least squares with no negative unknown. With so few, it is enough to drop the worst in turn.
Eigen::VectorXd solve_without_negatives(Eigen::MatrixXd normal, Eigen::VectorXd right) {
  while (true) {
    Eigen::VectorXd solution = normal.llt().solve(right);
    Eigen::Index worst = 0;
    if (!(solution.minCoeff(&worst) < 0)) return solution;
    normal.row(worst).setZero();
    normal.col(worst).setZero();
    normal(worst, worst) = 1;
    right(worst) = 0;
  }
}

}  // namespace

SeenLoad::SeenLoad(const ServerLoad& load)
    : busy(load.grid, [&](std::size_t bin) { return std::min(load.active[bin], 1.0); }),
      prefilling(load.grid, load.prefilling),
      stepping(load.grid, [&](std::size_t bin) {
        return std::min(load.decoding[bin], 1.0) * load.speed[bin];
      }) {
  for (std::size_t term = 0; term < term_count; ++term)
    rates_.at(term) = {load.grid, load.rates.at(term)};
}

std::array<double, term_count> SeenLoad::rates(double time, double width, Blur blur) const {
  const double seen = std::hypot(width, blur.width);
  std::array<double, term_count> means{};
  for (std::size_t term = 0; term < term_count; ++term)
    means.at(term) = rates_.at(term).mean(time - blur.lag, seen);
  return means;
}

void CostFit::Sums::add(const SeenLoad& load, double time, double width, Blur blur, double watts) {
  const auto [steps, prompt, output, context] = load.rates(time, width, blur);
  const std::array<double, columns> row{1, steps, prompt, output, context, watts};
  for (std::size_t i = 0; i < columns; ++i) {
    for (std::size_t j = 0; j < columns; ++j) products[i * columns + j] += width * row[i] * row[j];
  }
  const double seen = std::hypot(width, blur.width);
  const double part = load.busy.mean(time - blur.lag, seen);
  busy += width * part;
  busy_squares += width * part * part;
  busy_joules += width * part * watts;
  prefilling += width * load.prefilling.mean(time - blur.lag, seen);
  stepping += width * load.stepping.mean(time - blur.lag, seen);
}

void CostFit::Sums::fade(double factor) {
  for (double& product : products) product *= factor;
  for (double* sum : {&busy, &prefilling, &stepping, &busy_joules, &busy_squares}) *sum *= factor;
}

double CostFit::Sums::busy_watts() const {
  if (busy <= 1e-6 || busy_joules <= 0) return 1;
  // Readings that are only partly busy lie on the line from the idle power to it.
  const double part = busy / products[0];
  const double mean = products[columns - 1] / products[0];
  const double slope =
      (busy_joules - busy * mean) / std::max(busy_squares - busy * part, 1e-3 * busy);
  return std::clamp(mean + slope * (1 - part), busy_joules / busy, 10 * busy_joules / busy);
}

double CostFit::Sums::variance() const {
  return products.back() / products[0] - std::pow(products[columns - 1] / products[0], 2) - 1e-6;
}

double CostFit::Sums::solve(Blur blur, Result& result) const {
  constexpr Eigen::Index unknowns = term_count + 1;
  const double time = std::max(products[0], 1e-9);
  result.busy_watts = busy_watts();

  // Each unknown is a part of the power, so that all have the same scale.
  Eigen::VectorXd units = Eigen::VectorXd::Constant(unknowns, result.busy_watts);
  Eigen::VectorXd expected = Eigen::VectorXd::Constant(unknowns, usual_base.part);
  Eigen::VectorXd stiffness = Eigen::VectorXd::Constant(unknowns, std::pow(usual_base.doubt, -2));
  for (std::size_t term = 0; term < term_count; ++term) {
    const auto at = static_cast<Eigen::Index>(term + 1);
    const double amount = products.at(term + 1);
    units(at) *=
        amount > 0 ? (1 - usual_base.part) * (term == prompt_term ? prefilling : stepping) / amount
                   : 0;
    expected(at) = usual_parts.at(term).part;
    stiffness(at) = std::pow(usual_parts.at(term).doubt, -2);
  }
  Eigen::MatrixXd normal(unknowns, unknowns);
  Eigen::VectorXd right(unknowns);
  for (Eigen::Index i = 0; i < unknowns; ++i) {
    for (Eigen::Index j = 0; j < unknowns; ++j)
      normal(i, j) = products.at(i * columns + j) * units(i) * units(j) / time;
    right(i) = products.at(i * columns + unknowns) * units(i) / time;
  }

  const double evidence = std::min(time / std::max(2 * blur.width, 1.0), most_evidence);
  const double least_misfit = std::pow(0.02 * result.busy_watts, 2);
  double misfit = least_misfit;
  Eigen::MatrixXd precision;
  Eigen::VectorXd parts;
  for (int round = 0; round < 3; ++round) {
    const double weight = evidence / std::max(misfit, least_misfit);
    precision = weight * normal;
    precision.diagonal() += stiffness;
    parts = solve_without_negatives(precision, weight * right + stiffness.cwiseProduct(expected));
    misfit = products.back() / time - 2 * parts.dot(right) + parts.dot(normal * parts);
  }

  const auto prices_of = [&](const Eigen::VectorXd& of) {
    const auto price = [&](Eigen::Index at) { return std::max(of(at), 0.0) * units(at); };
    return Prices{std::max(price(0), 0.02 * result.busy_watts),
                  {price(1), price(2), price(3), price(4)}};
  };
  result.prices = prices_of(parts);
  const Eigen::MatrixXd directions =
      precision.llt().matrixU().solve(Eigen::MatrixXd::Identity(unknowns, unknowns));
  result.doubts.clear();
  // The first direction moves only the base, which changes no request's share.
  for (Eigen::Index at = 1; at < unknowns; ++at)
    result.doubts.push_back(prices_of(parts + directions.col(at)));
  return std::max(misfit, 0.0);
}

double CostFit::watch_idle(const SeenLoad& load, std::span<const Look> looks, double width) {
  const double around = 2 * guesses_.back().blur.width + 1;
  const auto visit = [&](auto busy, auto idle) {
    for (const auto [time, watts] : looks) {
      const double part = load.busy.mean(time, around);
      if (part > 0.9) busy(watts);
      if (part < 1e-6) idle(watts);
    }
  };
  const auto ignore = [](double /*watts*/) {};
  visit(
      [&](double watts) {
        busy_time_ += width;
        busy_joules_ += width * watts;
      },
      [&](double watts) { lowest_ = std::min(lowest_, watts); });
  const double busy_watts = busy_time_ > 0 ? busy_joules_ / busy_time_ : 1e18;
  const double highest_idle = std::max((lowest_ + busy_watts) / 2, 1.2 * lowest_);
  visit(ignore, [&](double watts) {
    (watts > highest_idle ? foreign_joules_ : idle_joules_) += width * watts;
    if (watts <= highest_idle) idle_time_ += width;
  });
  visit(
      [&](double watts) {
        if (watts * idle_time_ < 1.03 * idle_joules_) quiet_time_ += width;
      },
      ignore);
  return highest_idle;
}

void CostFit::add(const PowerLine& line, std::span<const Stages> requests, double from, double to) {
  if (guesses_.empty()) {
    for (const double stall : stalls) {
      for (const Blur blur : line.blurs()) guesses_.push_back({stall, blur});
    }
  }
  const Readings readings(line);
  const double width = std::max(SeenLoad::look, line.grid().width);
  const std::vector<Look> looks =
      looks_at(readings, times_between(readings, from, to, width, SIZE_MAX), width);
  std::optional<double> highest_idle;
  for (const double stall : stalls) {
    const SeenLoad load(ServerLoad(line.grid(), requests, stall));
    if (!highest_idle) highest_idle = watch_idle(load, looks, width);
    for (Guess& guess : guesses_) {
      if (guess.stall != stall) continue;
      guess.sums.fade(std::exp((from - to) / 3600));
      for (const auto [time, watts] : looks) {
        if (watts <= highest_idle || load.busy.mean(time, 2 * guess.blur.width + 2) > 1e-6)
          guess.sums.add(load, time, width, guess.blur, watts);
      }
    }
  }
}

CostFit::Result CostFit::result() const {
  Result best;
  double least = std::numeric_limits<double>::infinity();
  for (const Guess& guess : guesses_) {
    Result result{guess.stall, guess.blur};
    double misfit = guess.sums.solve(guess.blur, result);
    misfit += least_difference(result);
    if (misfit < 0.98 * least) std::tie(best, least) = std::pair(result, misfit);
  }
  return best;
}

std::pair<double, double> CostFit::best_offset(const PowerLine& line,
                                               std::span<const Stages> requests, double most) {
  const Readings readings(line);
  const SeenLoad load(ServerLoad(line.grid(), requests, stalls[1]));
  const double from =
      std::max(std::ranges::min(requests, {}, &Stages::start).start - most, line.grid().begin);
  const double to =
      std::min(std::ranges::max(requests, {}, &Stages::end).end + most, line.grid().end());

  const auto scan = [&](double middle, double reach, double width, std::span<const Blur> blurs) {
    const int count = static_cast<int>(std::round(reach / (width / 3)));
    const std::vector<double> times = times_between(
        readings, from, to, std::max(width, line.grid().width), count > 200 ? 1000 : 4000);
    const std::vector<Look> looks = looks_at(readings, times, width);
    std::pair best(1.0, 0.0);
    for (int step = -count; step <= count; ++step) {
      const double offset = middle + step * width / 3;
      for (const Blur blur : blurs) {
        Sums sums;
        for (const auto [time, watts] : looks) sums.add(load, time - offset, width, blur, watts);
        Result fit;
        const double misfit = sums.solve(blur, fit);
        // A load that repeats itself fits at several offsets.
        const double left = (misfit + least_difference(fit)) * (1 + 0.1 * std::abs(offset) / most) /
                            sums.variance();
        // Readings that hardly follow the requests say nothing of their clock.
        if (left > 0 && left < 0.85) best = std::min(best, {left, offset});
      }
    }
    return best;
  };
  const double rough = scan(0, most, 1.5, std::span(line.blurs()).first(1)).second;
  const auto near = scan(0, 0.6, SeenLoad::look, line.blurs());
  const auto far = scan(rough, 0.8, SeenLoad::look, line.blurs());
  return far.first < 0.9 * near.first ? far : near;
}

double CostFit::clock_offset(const PowerLine& line, std::span<const Stages> requests) {
  const auto [left, offset] = best_offset(line, requests, 60);
  if (left < 0.5) return offset;
  // So far away, another run of the same load may lie, so only a clear fit counts.
  const auto [left_afar, far_offset] = best_offset(line, requests, most_offset);
  return left_afar < std::min(0.4, left / 2) && std::abs(far_offset) > 60 ? far_offset : offset;
}

}  // namespace joulemark::detail::inline serving_folder

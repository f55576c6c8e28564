#include "optimize/size_model.h"

namespace joulemark::detail::inline optimize_folder {
namespace {

/// How a logarithm varies from one doubling of the size to the next.
struct Shape {
  double usual_slope;
  double slope;   ///< The rest are standard deviations.
  double wave;    ///< Departures from that line...
  double length;  ///< ...which last for so many doublings.
  double alone;   ///< Of each size alone.
};

// Larger batches tend to make an epoch cheaper, and to need more epochs.
constexpr Shape epoch_cost_shape{-0.1, 0.15, 0.3, 3, 0.02};
constexpr Shape epochs_shape{0.1, 0.1, 0.3, 2, 0.04};
constexpr double epoch_cost_noise = 0.02;

Belief smooth_curve(const std::vector<int>& sizes, const Shape& shape) {
  std::vector<double> places;
  std::vector<double> means;
  for (const int size : sizes)
    means.push_back(shape.usual_slope * places.emplace_back(std::log2(size)));
  return {means, [&](std::size_t first, std::size_t second) {
            const double apart = std::abs(places[first] - places[second]);
            const double near = std::sqrt(5.0) * apart / shape.length;  // Matern's kernel.
            // With a free level, only the difference that the slope makes matters.
            return 1e4 - shape.slope * shape.slope * apart * apart / 2 +
                   shape.wave * shape.wave * (1 + near + near * near / 3) * std::exp(-near) +
                   (first == second ? shape.alone * shape.alone : 0);
          }};
}

bool shows_cost(const optimize::TrialResult& result, const Objective& objective) {
  return !result.out_of_memory && result.epochs > 0 &&
         objective.cost(result.joules, result.seconds) > 0;
}

}  // namespace

void SizeModel::count_losses(const std::vector<int>& sizes, const TrialResults& results,
                             const Objective& objective) {
  constexpr std::size_t remembered = 32;
  std::vector<std::size_t> streak;
  const auto end_streak = [&] {
    if (std::ranges::none_of(streak, [&](std::size_t size) { return was_tried(size); })) {
      for (const std::size_t size : streak) ++records_[size].lost;
    }
    streak.clear();
  };
  for (std::size_t index = results.size() - std::min(remembered, results.size());
       index < results.size(); ++index) {
    const auto& [trial, result] = results[index];
    if (shows_cost(result, objective)) {
      end_streak();
    } else if (!result.out_of_memory) {
      streak.push_back(std::ranges::lower_bound(sizes, trial.batch_size) - sizes.begin());
    }
  }
  end_streak();
}

void SizeModel::Mean::add(double sample, double sample_weight) {
  const double before = sample - value;
  weight += sample_weight;
  value += before * sample_weight / weight;
  squares += sample_weight * before * (sample - value);
}

void SizeModel::record(const std::vector<int>& sizes, const TrialResults& results,
                       const Objective& objective) {
  for (const auto& [trial, result] : results) {
    const double cost = objective.cost(result.joules, result.seconds);
    Record& record = records_[std::ranges::lower_bound(sizes, trial.batch_size) - sizes.begin()];
    if (!shows_cost(result, objective)) continue;
    // A size's first epoch ever may pay for compiling, or for finding its power limit.
    const double extra = record.epoch_cost.weight > 0 ? 0 : 0.2;
    const double epochs = result.epochs;
    record.epoch_cost.add(std::log(cost / (epochs + extra)),
                          1 / (std::pow(epoch_cost_noise, 2) + std::pow(extra / epochs, 2)));
    if (result.reached) {
      record.epochs.add(std::log(epochs));
      continue;
    }
    record.most_in_vain = std::max(record.most_in_vain, result.epochs);
    if (cost * (1 + 1.5 / epochs) < trial.max_cost) ++record.exhausted;
  }
}

SizeModel::SizeModel(const std::vector<int>& sizes, const TrialResults& results,
                     const Objective& objective)
    : records_(sizes.size()),
      epoch_cost_(smooth_curve(sizes, epoch_cost_shape)),
      epochs_(smooth_curve(sizes, epochs_shape)) {
  record(sizes, results, objective);
  count_losses(sizes, results, objective);
  // Until runs are repeated, their epochs are taken to scatter by a tenth.
  double degrees = 3;
  double squares = degrees * std::pow(0.1, 2);
  for (const Record& record : records_) {
    degrees += std::max(record.epochs.weight - 1, 0.0);
    squares += record.epochs.squares;
  }
  epochs_noise_ = squares / degrees;
  for (std::size_t size = 0; size < sizes.size(); ++size) {
    const Record& record = records_[size];
    if (was_tried(size))
      epoch_cost_.observe(size, record.epoch_cost.value, 1 / record.epoch_cost.weight);
    if (has_reached(size))
      epochs_.observe(size, record.epochs.value, epochs_noise_ / record.epochs.weight);
  }
  for (std::size_t size = 0; size < sizes.size(); ++size) {
    if (const int epochs = records_[size].most_in_vain; epochs > 0)
      epochs_.observe_above(size, std::log(epochs + 0.5), epochs_noise_);
  }
}

void SizeModel::expect(std::size_t size) {
  epoch_cost_.observe(size, epoch_cost_.mean(size), std::pow(epoch_cost_noise, 2));
  epochs_.observe(size, epochs_.mean(size), epochs_noise_);
}

SizeModel::Estimate SizeModel::estimate(std::size_t size) const {
  const Record& record = records_[size];
  const int misses = record.exhausted + (seems_fatal(size) ? 2 * record.lost : 0);
  const double attempts = 1 + misses / (record.epochs.weight + 1);
  const double attempts_variance = (1 - 1 / attempts) / (record.epochs.weight + 2);
  return {epoch_cost_.mean(size) + epochs_.mean(size) + std::log(attempts),
          epoch_cost_.variance(size) + epochs_.variance(size) + attempts_variance, epochs_noise_};
}

}  // namespace joulemark::detail::inline optimize_folder

#pragma once

#include "optimize/belief.h"
#include "optimize/objective.h"

namespace joulemark::detail::inline optimize_folder {

/// Oldest first.
using TrialResults = std::deque<std::pair<optimize::Trial, optimize::TrialResult>>;

/// What reaching the target costs at each batch size, as far as some results show.
///
/// The cost of an epoch and the number of epochs are modeled apart, each as a smooth curve over the
/// logarithm of the size. The first is nearly free of noise, and shows even in a run that is
/// stopped; of the second, such a run gives a lower bound.
class SizeModel {
 public:
  /// Of the logarithm of the cost.
  struct Estimate {
    double mean = 0;
    double variance = 0;
    double noise = 0;  ///< The variance of one run around the mean.
  };

  /// `sizes` ascend.
  SizeModel(const std::vector<int>& sizes, const TrialResults& results, const Objective& objective);

  /// Takes a run that is under way as one that will show nothing new.
  void expect(std::size_t size);
  /// These take an index into the sizes.
  [[nodiscard]] Estimate estimate(std::size_t size) const;
  [[nodiscard]] bool was_tried(std::size_t size) const {
    return records_[size].epoch_cost.weight > 0;
  }
  [[nodiscard]] bool has_reached(std::size_t size) const {
    return records_[size].epochs.weight > 0;
  }
  /// One run may be lost by chance, but more suggest that the size gets the job killed.
  [[nodiscard]] bool seems_fatal(std::size_t size) const { return records_[size].lost > 1; }

 private:
  struct Mean {
    double weight = 0;
    double value = 0;
    double squares = 0;  ///< Weighted, around the mean.

    void add(double sample, double sample_weight = 1);
  };
  struct Record {
    Mean epoch_cost;  ///< These two are of logarithms.
    Mean epochs;
    int most_in_vain = 0;  ///< The epochs of the longest run that missed the target.
    int lost = 0;          ///< Runs that showed nothing.
    int exhausted = 0;     ///< Runs that missed the target without being stopped.
  };

  void record(const std::vector<int>& sizes, const TrialResults& results,
              const Objective& objective);

  /// The recent ones. Those next to a loss at a size that works are an outage, and do not count.
  void count_losses(const std::vector<int>& sizes, const TrialResults& results,
                    const Objective& objective);

  std::vector<Record> records_;
  Belief epoch_cost_;
  Belief epochs_;
  double epochs_noise_ = 0;
};

}  // namespace joulemark::detail::inline optimize_folder

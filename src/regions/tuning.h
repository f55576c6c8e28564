#pragma once

#include "regions/posterior.h"

namespace joulemark::detail {

/// The parts of the model that are chosen by their marginal likelihood.
struct Tuning {
  SensorTiming timing;
  Prior prior;
  /// The best prior in which regions make no difference, unless it is out of the question.
  std::optional<Prior> plain;
  /// Other timings that the readings allow, each with its probability.
  std::vector<std::pair<SensorTiming, double>> rivals;
  /// For each window that has been out of the question, in how many tunings in a row.
  std::map<Nanos, int> defeats;
};

/// Finds the averaging window if `traits` lack it, the lag, and the sizes of drift and noise.
/// `defeats` are those of the same sensor's last tuning.
Tuning tune(const Series& series, const SensorTraits& traits, const Timeline& timeline,
            std::map<Nanos, int> defeats = {});

/// Weighs the readings of a later stretch, with the prior's drift and noise scaled to them.
Evidence adapt(const Design& design, const Series& series, const SensorTraits& traits,
               Prior& prior);

}  // namespace joulemark::detail

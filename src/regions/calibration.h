#pragma once

#include <set>

#include "regions/timing_search.h"

namespace joulemark::detail::inline regions_folder {

/// Finds a sensor's timing, and carries what it has learned from one stretch to the next.
class Calibrator {
 public:
  explicit Calibrator(SensorTraits traits);

  /// Notes what a stretch says of the device itself, and returns all that is known.
  const SensorTraits& observe(const Series& series);
  /// Counts a stretch, and says whether it needs a search. Timing changes little, so searches
  /// grow rare, but a loop that is new may show what earlier ones could not.
  bool search_due(const FitModel& model);
  /// The accounts that the readings leave possible, the best first. Earlier searches count too.
  std::vector<Candidate> search(const FitModel& model);
  /// The last timing with the last prior. Call it only after a search.
  [[nodiscard]] Candidate recall(const FitModel& model) const;
  /// Fits a recalled prior to readings that it did not expect, and remembers the result.
  void adapt(const Response& response, Prior& prior);
  /// The last search's other accounts, made anew for a later stretch.
  [[nodiscard]] std::vector<Candidate> recall_rivals(const FitModel& model) const;

  [[nodiscard]] const SensorTraits& traits() const { return traits_; }
  /// Those of the last search, each with its probability. The best is first.
  [[nodiscard]] const std::vector<std::pair<Timing, double>>& timings() const { return timings_; }
  /// The best timing, one standard deviation earlier and later.
  [[nodiscard]] const std::vector<Timing>& bounds() const { return bounds_; }

 private:
  struct Start;

  std::vector<Start> starts(const FitModel& model);

  SensorTraits traits_;
  std::vector<double> evidence_;  ///< Against each averaging, from earlier searches.
  std::vector<std::pair<Timing, double>> timings_;
  std::vector<Timing> bounds_;
  Prior::Learned learned_;
  std::set<std::uint64_t> searched_loops_;
  std::size_t stretches_ = 0;
  std::size_t searches_ = 0;
  std::size_t next_search_ = 1;
};

}  // namespace joulemark::detail::inline regions_folder

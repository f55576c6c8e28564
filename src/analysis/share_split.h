#pragma once

#include <deque>

#include "analysis/segment.h"

namespace joulemark::detail::inline analysis_folder {

struct ShareTotals {
  /// From when the device counts for this run. What is left of its energy is unattributed.
  Joules busy;
  Joules idle;
  /// From when the job's processes count for this run, which may be earlier.
  Joules job;
};

/// Splits one curve's energy by who kept the device busy, in each stretch between two readings of
/// that. Like the curve, it streams in bounded memory, and a copy can be finished.
///
/// Each part is in proportion to its time, with unused time at a lower weight. So the shares of a
/// job's ranks, each from its own recorder, add up to the share of the job.
class ShareSplit {
 public:
  /// `from` and `job_from` are as in ShareTotals.
  ShareSplit(const Header& header, std::size_t device, Basis basis, Nanos from, Nanos job_from);

  void add(const Channel& channel, const Sample& sample);
  /// Energy after `to` is left out.
  void add(const Segments& segments, Nanos to);
  ShareTotals finish(Nanos run_end);

 private:
  struct Count {
    Nanos time{};
    double all = 0;
    std::optional<double> job;
  };
  /// The parts of its energy; none if they are unknown.
  struct Stretch {
    Nanos start{};
    Nanos end{};
    double job = 0;
    double busy = 0;
    double idle = 0;
  };

  void close_stretch();
  void match();

  double unused_weight_;
  Nanos from_;
  Nanos job_from_;
  std::optional<double> job_;  ///< Read just before the `all_time` that it belongs to.
  std::optional<Count> opened_;
  std::optional<Count> latest_;
  Stretch last_;
  std::deque<Stretch> stretches_;
  std::deque<Segment> segments_;
  ShareTotals totals_;
};

}  // namespace joulemark::detail::inline analysis_folder

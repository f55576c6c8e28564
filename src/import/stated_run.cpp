#include "import/stated_run.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "joulemark/error.h"

namespace joulemark::detail::inline import_folder {
namespace {

/// The energy of each stretch between two edges, which is assigned once. The work for a window
/// does not grow with the number of assigned stretches in it.
class Stretches {
 public:
  explicit Stretches(const std::vector<Nanos>& edges)
      : joules(edges.size() - 1), edges_(edges), sums_(edges.size()), next_free_(edges.size()) {
    std::iota(next_free_.begin(), next_free_.end(), 0);
  }

  /// Spreads what `whole` has beyond the assigned stretches over the others.
  void spread(Nanos from, Nanos to, Joules whole) {
    const std::size_t first = std::ranges::lower_bound(edges_, from) - edges_.begin();
    const std::size_t last = std::ranges::lower_bound(edges_, to) - edges_.begin();
    const Joules left = std::max(whole - (sum_before(last) - sum_before(first)), Joules{});
    Seconds free{};
    for (std::size_t i = free_from(first); i < last; i = free_from(i + 1)) free += length(i);
    for (std::size_t i = free_from(first); i < last; i = free_from(i + 1)) {
      const Joules part = joules[i].emplace(left * (length(i) / free));
      next_free_[i] = i + 1;
      for (std::size_t node = i + 1; node < sums_.size(); node += node & (0 - node))
        sums_[node] += part;
    }
  }

  std::vector<std::optional<Joules>> joules;

 private:
  [[nodiscard]] Seconds length(std::size_t i) const { return edges_[i + 1] - edges_[i]; }

  [[nodiscard]] Joules sum_before(std::size_t end) const {
    Joules sum;
    for (; end > 0; end &= end - 1) sum += sums_[end];
    return sum;
  }

  std::size_t free_from(std::size_t i) {
    while (next_free_[i] != i) i = next_free_[i] = next_free_[next_free_[i]];
    return i;
  }

  const std::vector<Nanos>& edges_;
  std::vector<Joules> sums_;  ///< A Fenwick tree.
  std::vector<std::size_t> next_free_;
};

class StatedRun final : public Run {
 public:
  StatedRun(Header header, std::vector<StatedSpan> windows, Nanos period)
      : Run(std::move(header)), windows_(std::move(windows)) {
    for (const StatedSpan& window : windows_) {
      edges_.push_back(window.start);
      edges_.push_back(window.start + window.length);
    }
    if (edges_.empty()) edges_.emplace_back();
    std::ranges::sort(edges_);
    edges_.erase(std::ranges::unique(edges_).begin(), edges_.end());
    std::ranges::stable_sort(windows_, {}, &StatedSpan::length);
    header_.wall_begin = header_.begin = edges_.front();
    for (std::uint32_t device = 0; device < header_.devices.size(); ++device) {
      header_.channels.push_back({.scale = 1e-6, .period = period, .device = device});
    }
  }

  std::vector<Warning> read_events(Sink& sink) const override {
    for (std::uint32_t device = 0; device < header_.devices.size(); ++device) {
      Stretches stretches(edges_);
      for (const StatedSpan& window : windows_) {
        if (const auto whole = window.joules[device])
          stretches.spread(window.start, window.start + window.length, *whole);
      }
      std::vector<Sample> samples{{edges_.front(), device, Outcome::failed}};
      for (std::size_t i = 0; i < stretches.joules.size(); ++i) {
        const std::optional<Joules> part = stretches.joules[i];
        samples.push_back({edges_[i + 1], device, part ? Outcome::ok : Outcome::failed,
                           std::llround(part.value_or(Joules{}).value * 1e6)});
      }
      sink.samples(samples);
    }
    sink.end({edges_.back()});
    sink.close();
    return {};
  }

  void read_marks(const Extent& /*extent*/, Marks& marks) const override {
    const std::uint32_t track = marks.track_id(0, 0, 0);
    // Tools log a window as it ends, so of two equal ones the later is the outer.
    for (std::size_t i = windows_.size(); i-- > 0;) {
      const StatedSpan& window = windows_[i];
      marks.spans.push_back(
          {window.start, window.start + window.length, marks.name_id({window.name}), track});
    }
  }

 private:
  std::vector<StatedSpan> windows_;
  std::vector<Nanos> edges_;
};

}  // namespace

std::shared_ptr<const Run> stated_run(Header header, std::vector<StatedSpan> windows,
                                      Nanos period) {
  return std::make_shared<StatedRun>(std::move(header), std::move(windows), period);
}

std::shared_ptr<const Run> RowClock::run_of(Header header, StatedSpan window, Nanos end) {
  overlapped_ = overlapped_ || end - window.length < stated_end_ - 2s;
  stated_end_ = std::max(stated_end_, end);
  window.start = std::max(end - window.length, free_from_);
  free_from_ = window.start + window.length;
  if (free_from_ > latest_time)
    throw Error("the rows' times are too long", "Correct the durations");
  if (overlapped_) {
    header.date_doubt = "rows overlap in time. Give the intensity as a figure, or split the file";
    header.warnings.push_back(
        {"rows-overlap",
         "Some rows overlap in time, and were added as if one had followed the other. If "
         "they measured one machine, the total counts it more than once."});
  }
  return stated_run(std::move(header), {std::move(window)});
}

}  // namespace joulemark::detail::inline import_folder

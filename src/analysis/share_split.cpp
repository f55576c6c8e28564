#include "analysis/share_split.h"

namespace joulemark::detail::inline analysis_folder {
namespace {

/// The kernel counts in ticks of 10 ms, which say little about a shorter stretch.
constexpr Nanos shortest_stretch = 250ms;
/// Neither kind of reading waits longer than this for the other.
constexpr std::size_t most_waiting = 20'000;

/// What an unused part of a device draws, over a busy one. For a measured device it is an
/// assumption; an estimate's model says it.
double unused_weight_of(const DeviceInfo& device, Basis basis) {
  if (basis == Basis::estimate && device.model && device.model->full > Watts{})
    return std::clamp(device.model->idle / device.model->full, 0.01, 1.0);
  return kind_of(device.id) == "ram" ? 0.5 : 0.2;
}

}  // namespace

ShareSplit::ShareSplit(const Header& header, std::size_t device, Basis basis, Nanos from,
                       Nanos job_from)
    : unused_weight_(unused_weight_of(header.devices[device], basis)),
      from_(from),
      job_from_(job_from) {}

void ShareSplit::add(const Channel& channel, const Sample& sample) {
  const double value = static_cast<double>(sample.value) * channel.scale;
  const bool ok = sample.outcome == Outcome::ok;
  if (channel.quantity == Quantity::job_time) {
    job_ = ok ? std::optional(value) : std::nullopt;
    return;
  }
  const Count count{sample.time, value, ok ? std::exchange(job_, std::nullopt) : std::nullopt};
  if (!count.job) close_stretch();
  latest_ = count;
  if (!opened_ || !opened_->job || !count.job || count.time - opened_->time >= shortest_stretch)
    close_stretch();
}

void ShareSplit::close_stretch() {
  if (opened_ && latest_ && latest_->time > opened_->time) {
    Stretch stretch{opened_->time, latest_->time};
    const double length = seconds(stretch.end - stretch.start);
    if (const auto &before = opened_->job, &after = latest_->job; before && after) {
      const double job = std::max(*after - *before, 0.0);
      const double all = std::max(latest_->all - opened_->all, job);
      const double unused = unused_weight_ * std::max(length - all, 0.0);
      stretch.job = job / (all + unused);
      stretch.busy = all / (all + unused);
      stretch.idle = 1 - stretch.busy;
    }
    stretches_.push_back(last_ = stretch);
    if (stretches_.size() > most_waiting) stretches_.pop_front();
    match();
  }
  opened_ = latest_;
}

void ShareSplit::add(const Segments& segments, Nanos to) {
  for (const Segment& segment : segments) {
    const Segment part = segment.within(std::min(from_, job_from_), to);
    if (part.length() > 0ns) segments_.push_back(part);
    if (segments_.size() > most_waiting) segments_.pop_front();
  }
  match();
}

void ShareSplit::match() {
  while (!segments_.empty() && !stretches_.empty()) {
    const Segment& segment = segments_.front();
    const Stretch& stretch = stretches_.front();
    const Joules counted = segment.within(std::max(stretch.start, from_), stretch.end).joules;
    totals_.busy += counted * stretch.busy;
    totals_.idle += counted * stretch.idle;
    totals_.job +=
        segment.within(std::max(stretch.start, job_from_), stretch.end).joules * stretch.job;
    segment.end <= stretch.end ? segments_.pop_front() : stretches_.pop_front();
  }
}

ShareTotals ShareSplit::finish(Nanos run_end) {
  close_stretch();
  // A run that is cut short, or still going, ends between two readings.
  if (last_.end > 0ns && last_.end < run_end) {
    last_.start = std::exchange(last_.end, std::min(run_end, last_.end + 2s));
    stretches_.push_back(last_);
    match();
  }
  return totals_;
}

}  // namespace joulemark::detail::inline analysis_folder

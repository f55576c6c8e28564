#include "meter/window_book.h"

#include "base/text.h"
#include "meter/window_fit.h"

namespace joulemark::detail::inline meter_folder {
namespace {

/// The run of segments without a gap that holds the whole stretch; none if there is no such run.
Segments unbroken_around(const Segments& segments, Nanos start, Nanos end) {
  auto first = std::ranges::upper_bound(segments, start, {}, &Segment::end);
  if (first == segments.end() || first->start > start) return {};
  auto last = first;
  while (first != segments.begin() && (first - 1)->end == first->start) --first;
  while (last + 1 != segments.end() && last->end == (last + 1)->start) ++last;
  return last->end >= end ? Segments(first, last + 1) : Segments();
}

}  // namespace

std::optional<Joules> sum_of_devices(const WindowResult& result) {
  Joules sum;
  for (const auto& [id, joules] : result.devices) {
    if (!joules) return std::nullopt;
    sum += *joules;
  }
  return sum;
}

WindowBook::WindowBook(Header header)
    : header_(std::move(header)),
      tally_(header_),
      histories_(header_.devices.size()),
      fits_(header_.devices.size()) {
  for (std::size_t device = 0; device < histories_.size(); ++device) {
    for (const Basis basis : all_bases) {
      if (EnergyCurve::possible(header_, device, basis))
        histories_[device].emplace_back(header_, device, basis);
    }
  }
}

WindowBook::~WindowBook() = default;

void WindowBook::samples(std::span<const Sample> batch) {
  const std::lock_guard lock(mutex_);
  tally_.samples(batch);
  verdicts_.clear();
  for (const Sample& sample : batch) {
    const Channel& channel = header_.channels[sample.channel];
    for (History& history : histories_[channel.device]) history.add(channel, sample);
  }
}

void WindowBook::fault(const Fault& fault) {
  const std::lock_guard lock(mutex_);
  tally_.fault(fault);
  verdicts_.clear();
}

void WindowBook::end(const Ending& ending) {
  const std::lock_guard lock(mutex_);
  tally_.end(ending);
  for (auto& histories : histories_) {
    for (History& history : histories) history.end_at(ending.time);
  }
}

void WindowBook::close() {
  const std::lock_guard lock(mutex_);
  tally_.close();
}

void WindowBook::open(const std::shared_ptr<WindowRecord>& window) {
  const std::lock_guard lock(windows_mutex_);
  // Most windows are dropped unread, and their memory can serve the next ones at once.
  const auto latest = watched_.end() - std::min<std::ptrdiff_t>(std::ssize(watched_), 4);
  watched_.erase(
      std::remove_if(latest, watched_.end(), [](const auto& weak) { return weak.expired(); }),
      watched_.end());
  watched_.push_back(window);
  open_[window.get()] = {window->name, window->start, latest_time};
}

void WindowBook::close(WindowRecord& window, Nanos end, bool cancelled) {
  // Beyond this many, a fit could not give them levels anyway.
  constexpr std::size_t most_remembered = 100'000;
  const std::lock_guard lock(windows_mutex_);
  open_.erase(&window);
  window.end = end;
  if (!cancelled) past_.push_back({window.name, window.start, end});
  while (!past_.empty() &&
         (past_.size() > most_remembered || past_.front().end < end - History::kept))
    past_.pop_front();
}

Marks WindowBook::windows_between(Nanos from, Nanos to) {
  Marks marks;
  const std::uint32_t track = marks.track_id(0, 0, 0);
  const auto add = [&](const Past& window) {
    if (window.start < to && window.end > from)
      marks.spans.push_back({window.start, window.end, marks.name_id({window.name}), track});
  };
  const std::lock_guard lock(windows_mutex_);
  for (const auto& entry : open_) add(entry.second);
  for (const Past& window : past_) add(window);
  return marks;
}

const std::vector<Verdict>& WindowBook::verdicts() {
  if (!verdicts_.empty()) return verdicts_;
  const RunTally totals = tally_.result();
  for (std::size_t device = 0; device < histories_.size(); ++device)
    verdicts_.push_back(judge(header_, totals, device, ""));
  return verdicts_;
}

const History& WindowBook::history(std::size_t device, Basis basis) const {
  return *std::ranges::find(histories_[device], basis, &History::basis);
}

DeviceEnergy WindowBook::energy_of(const WindowRecord& window, std::size_t position, Basis basis) {
  const std::size_t device = window.devices[position];
  const History& curve = history(device, basis);
  const SensorTraits& traits = curve.traits();
  const Nanos end = window.end;
  if (window.fitted && !traits.constant && window.sums_at_start.empty() &&
      end - window.start < WindowFit::longest_window(traits)) {
    auto& [fitted_basis, fit] = fits_[device];
    if (fit && fitted_basis == basis && fit->serves(window.start, end))
      return fit->energy(window.start, end);
    const Segments segments =
        unbroken_around(curve.between(window.start - WindowFit::reach_back(traits),
                                      window.start + WindowFit::reach_ahead(traits), end),
                        window.start, end);
    if (!segments.empty()) {
      fitted_basis = basis;
      fit = std::make_unique<WindowFit>(
          segments, curve.settled_until(), traits,
          windows_between(segments.front().start - 2s, segments.back().end));
      return fit->energy(window.start, end);
    }
  }
  const History::Cumulative before =
      window.sums_at_start.empty()
          ? curve.until(window.start)
          : window.sums_at_start[position][&curve - histories_[device].data()];
  return interpolated_energy(before, curve.until(end), end - window.start, traits);
}

const WindowResult& WindowBook::result(WindowRecord& window) {
  const std::lock_guard lock(mutex_);
  if (window.result) return *window.result;
  WindowResult result;
  Resolution resolution;
  std::map<std::string_view, Joules> estimated;  // By kind of device.
  for (std::size_t position = 0; position < window.devices.size(); ++position) {
    const DeviceInfo& info = header_.devices[window.devices[position]];
    const Verdict& verdict = verdicts()[window.devices[position]];
    const std::optional<Basis> basis = verdict.basis();
    const Nanos length = window.end.load() - window.start;
    // Over a long window, even a counter that is read rarely is the surer source.
    DeviceEnergy energy =
        basis ? energy_of(window, position, length < History::kept ? verdict.detail : *basis)
              : DeviceEnergy{.open = length};
    energy.error =
        energy.error.with({.bias = verdict.doubt * energy.joules.value_or(Joules{}).value});
    result.devices[info.id] = energy.joules;
    if (!info.in_total) continue;
    resolution.add(energy);
    if (!energy.joules) continue;
    add_part(result, *energy.joules, basis == Basis::estimate);
    if (basis == Basis::estimate) estimated[kind_of(info.id)] += *energy.joules;
  }
  if (result.joules) result.error_joules = resolution.error();

  ResolutionWarnings doubts;
  doubts.add(window.name, resolution);
  result.resolved = resolution.verdict() == Resolution::Verdict::resolved;
  window.gapped = resolution.verdict() == Resolution::Verdict::gap;
  result.warnings = doubts.warnings();
  for (const auto& [kind, joules] : estimated)
    result.warnings.push_back(estimate_warning(in_quotes(window.name), kind, joules));
  return window.result.emplace(std::move(result));
}

bool WindowBook::has_result(const WindowRecord& window) {
  const std::lock_guard lock(mutex_);
  return window.result.has_value();
}

void WindowBook::upkeep(Nanos time) {
  const Nanos old = time - History::kept * 3 / 4;
  std::vector<std::shared_ptr<WindowRecord>> due;
  {
    const std::lock_guard lock(windows_mutex_);
    std::erase_if(watched_, [&](const std::weak_ptr<WindowRecord>& weak) {
      auto window = weak.lock();
      if (!window || window->start > old) return !window;
      // A long window is visited twice: for its start, and when its end has grown old too.
      const bool done = window->end.load() < old + History::kept / 2;
      due.push_back(std::move(window));
      return done;
    });
  }
  for (const auto& window : due) {
    if (window->end.load() < old + History::kept / 2) {
      result(*window);
      continue;
    }
    const std::lock_guard lock(mutex_);
    if (!window->sums_at_start.empty()) continue;
    for (const std::size_t device : window->devices) {
      auto& sums = window->sums_at_start.emplace_back();
      for (const History& curve : histories_[device]) sums.push_back(curve.until(window->start));
    }
  }
}

std::map<std::string, std::optional<Watts>> WindowBook::power(Nanos time) {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::optional<Watts>> powers;
  for (std::size_t device = 0; device < histories_.size(); ++device) {
    std::optional<Watts>& watts = powers[header_.devices[device].id];
    if (!verdicts()[device].curve) continue;
    const History& curve = history(device, verdicts()[device].detail);
    // The mean of the last 100 ms that the sensor has accounted for, unless that is long ago.
    const Nanos recent = time - 3 * curve.traits().pace() - 200ms;
    const Segments segments = curve.between(recent, time, time - 200ms);
    History::Cumulative sum;
    for (const Segment& segment : segments) {
      const Segment part = segment.within(segments.back().end - 100ms, segment.end);
      sum = {sum.joules + part.joules, sum.covered + part.length()};
    }
    if (sum.covered > 0ns) watts = sum.joules / sum.covered;
  }
  return powers;
}

}  // namespace joulemark::detail::inline meter_folder

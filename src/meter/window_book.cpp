#include "meter/window_book.h"

#include "analysis/job_gpus.h"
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

class HeaderOnly final : public Run {
 public:
  using Run::Run;
  std::vector<Warning> read_events(Sink& /*sink*/) const override { return {}; }
};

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
    : run_(std::make_shared<HeaderOnly>(std::move(header))),
      header_(run_->header()),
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
  analysis_.reset();
  for (const Sample& sample : batch) {
    const Channel& channel = header_.channels[sample.channel];
    for (History& history : histories_[channel.device]) history.add(channel, sample);
  }
}

void WindowBook::fault(const Fault& fault) {
  const std::lock_guard lock(mutex_);
  tally_.fault(fault);
  analysis_.reset();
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
  window->place_among_open = open_.size();
  open_.push_back(window);
  if (!window->marked) return;
  edges_.push_back({window->start, window, true});
}

std::vector<std::shared_ptr<WindowRecord>> WindowBook::still_open() {
  const std::lock_guard lock(windows_mutex_);
  return open_;
}

void WindowBook::close(WindowRecord& window, Nanos end, bool cancelled) {
  // Beyond this many, a fit could not give them levels anyway.
  constexpr std::size_t most_remembered = 100'000;
  const std::lock_guard lock(windows_mutex_);
  if (!window.open()) return;
  open_.back()->place_among_open = window.place_among_open;
  std::swap(open_[window.place_among_open], open_.back());
  const std::shared_ptr<WindowRecord> held = std::move(open_.back());
  open_.pop_back();
  window.cancelled = cancelled;
  window.end = end;
  if (window.marked) {
    // Looking through many would cost more than the edges that it saves.
    const auto same_name = [&](const auto& other) { return other->name == window.name; };
    const bool was_alone = !edges_.empty() && edges_.back().window.get() == &window &&
                           open_.size() <= 16 && std::ranges::none_of(open_, same_name);
    was_alone ? edges_.pop_back() : edges_.push_back({end, held});
  }
  if (!cancelled) past_.push_back({window.name, window.start, end, window.thread, window.task});
  while (!past_.empty() &&
         (past_.size() > most_remembered || past_.front().end < end - History::kept))
    past_.pop_front();
}

Marks WindowBook::windows_between(Nanos from, Nanos to) {
  Marks marks;
  const auto add = [&](const Past& window) {
    if (window.start < to && window.end > from)
      marks.spans.push_back({window.start, window.end, marks.name_id({window.name}),
                             marks.track_id(0, window.thread, window.task)});
  };
  const std::lock_guard lock(windows_mutex_);
  for (const auto& open : open_)
    add({open->name, open->start, latest_time, open->thread, open->task});
  for (const Past& window : past_) add(window);
  return marks;
}

const Analysis& WindowBook::analysis() {
  if (analysis_) return *analysis_;
  RunTally totals = tally_.result();
  totals.live = true;
  const Analysis& fresh = analysis_.emplace(analyze({{run_, std::move(totals)}}));
  // A window says for itself whether it is too short, and what is estimated.
  std::vector<Warning> warnings = fresh.report.warnings;
  std::erase_if(warnings, [](const Warning& warning) {
    return warning.code == "short-run" || warning.code.ends_with("-estimated");
  });
  if (!run_warnings_ || *run_warnings_ != warnings)
    run_warnings_ = std::make_shared<const std::vector<Warning>>(std::move(warnings));
  return fresh;
}

void WindowBook::share_until(Nanos time) {
  const WindowSharing::Counter counter = [this](std::size_t device, Nanos until) {
    const Contribution& part = analysis().placements.front().devices[device];
    return part.basis ? history(device, part.detail).until(until).joules : Joules{};
  };
  while (true) {
    std::unique_lock lock(windows_mutex_);
    if (edges_.empty() || edges_.front().time > time) break;
    const Edge edge = std::move(edges_.front());
    edges_.pop_front();
    lock.unlock();
    edge.begins ? sharing_.begin(edge.window, counter) : sharing_.end(*edge.window, counter);
  }
  if (time > shared_until_ + 10s) sharing_.advance(shared_until_ = time, counter);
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

/// The driver tells of a process up to a second late, but the power of an idle GPU shows it at
/// once.
bool WindowBook::has_woken(std::size_t device, const DeviceEnergy& energy) {
  const DeviceReport& gpu =
      analysis().report.devices[analysis().placements.front().devices[device].index];
  const bool idle = gpu.share && gpu.share->others == Joules{};
  return idle && energy.joules > gpu.mean_watts.value_or(Watts{}) * 1.5 * energy.open;
}

const WindowFigures& WindowBook::figures(WindowRecord& window) {
  const std::lock_guard lock(mutex_);
  if (window.figures) return *window.figures;
  share_until(window.end);
  const Report& report = analysis().report;
  WindowFigures figures{.run_warnings = run_warnings_};
  figures.parts.reserve(window.devices.size());
  for (std::size_t position = 0; position < window.devices.size(); ++position) {
    const Contribution& part = analysis().placements.front().devices[window.devices[position]];
    const DeviceReport& device = report.devices[part.index];
    const Nanos length = window.end.load() - window.start;
    // Over a long window, even a counter that is read rarely is the surer source.
    DeviceEnergy energy =
        part.basis ? energy_of(window, position, length < History::kept ? part.detail : *part.basis)
                   : DeviceEnergy{.open = length};
    const bool counts =
        device.in_total || (device.left_out() &&
                            (window.named_devices || has_woken(window.devices[position], energy)));
    const Joules whole = energy.joules.value_or(Joules{});
    const double share = window.shares.empty() ? 1 : window.shares[position];
    const Uncertainty error = energy.error.with({.bias = part.doubt * whole.value});
    energy.error = {error.variance * share * share, error.bias * share};
    energy.estimated = part.basis == Basis::estimate;
    if (energy.joules) energy.joules = whole * share;
    figures.parts.push_back({energy.joules, counts, energy.estimated});
    if (!counts) continue;
    figures.resolution.add(energy);
    figures.whole += whole;
  }
  figures.resolution.lacks_gpus =
      window.wants_gpus &&
      std::ranges::count(report.warnings, "gpu-unavailable", &Warning::code) > 0;
  window.sums_at_start = {};
  window.shares = std::vector<double>();
  return window.figures.emplace(std::move(figures));
}

WindowResult WindowBook::spelled_out(const WindowRecord& window,
                                     const WindowFigures& figures) const {
  WindowResult result;
  std::map<std::string_view, Joules> estimates;  // By kind of device.
  for (std::size_t position = 0; position < window.devices.size(); ++position) {
    const std::string& id = header_.devices[window.devices[position]].id;
    const auto& [joules, counts, estimated] = figures.parts[position];
    result.devices[id] = joules;
    if (!counts || !joules) continue;
    add_part(result, *joules, estimated);
    if (estimated) estimates[kind_of(id)] += *joules;
  }
  if (result.joules) {
    result.error_joules = figures.resolution.error();
    result.whole_joules = figures.whole;
  }
  result.resolved = figures.resolution.verdict() == Resolution::Verdict::resolved;
  ResolutionWarnings doubts;
  doubts.add(window.name, figures.resolution);
  result.warnings = doubts.warnings();
  for (const auto& [kind, joules] : estimates)
    result.warnings.push_back(estimate_warning(in_quotes(window.name), kind, joules));
  for (const Warning& warning : *figures.run_warnings) {
    if (!window.named_devices || warning.code != gpus_assumed) result.warnings.push_back(warning);
  }
  return result;
}

WindowResult WindowBook::result(WindowRecord& window) {
  return spelled_out(window, figures(window));
}

std::optional<Joules> WindowBook::joules(WindowRecord& window) {
  const bool gapped = figures(window).resolution.verdict() == Resolution::Verdict::gap;
  return gapped ? std::nullopt : sum_of_devices(result(window));
}

bool WindowBook::has_result(const WindowRecord& window) {
  const std::lock_guard lock(mutex_);
  return window.figures.has_value();
}

void WindowBook::upkeep(Nanos time) {
  {
    const std::lock_guard lock(mutex_);
    share_until(time - 2s);
  }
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
    if (watched_.capacity() > 4 * watched_.size() + 1000) watched_.shrink_to_fit();
    while (!past_.empty() && past_.front().end < time - History::kept) past_.pop_front();
  }
  for (const auto& window : due) {
    if (window->end.load() < old + History::kept / 2) {
      figures(*window);
      continue;
    }
    const std::lock_guard lock(mutex_);
    if (window->figures || !window->sums_at_start.empty()) continue;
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
    const Contribution& contribution = analysis().placements.front().devices[device];
    if (!contribution.basis) continue;
    const History& curve = history(device, contribution.detail);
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

#include "regions/device_fit.h"

#include <bit>
#include <cmath>

namespace joulemark::detail {
namespace {

/// In updates of the sensor.
constexpr int block_length = 400;
constexpr int margin_length = 25;

}  // namespace

DeviceFit::DeviceFit(const Timeline& timeline, const SensorTraits& traits, Nanos from, Nanos to,
                     std::optional<CallSample::Pass> calls)
    : timeline_(timeline),
      traits_(traits),
      from_(from),
      to_(to),
      period_(traits.pace()),
      margin_(margin_length * traits.pace() +
              (traits.cumulative ? 0ns : traits.window.value_or(0ns))),
      calls_(std::move(calls)) {}

void DeviceFit::add(const Segment& segment) {
  if (!buffer_.empty() && segment.start != buffer_.back().end) {
    fit_until(buffer_.back().end);
    buffer_.clear();
  }
  if (buffer_.empty()) done_ = segment.start;
  buffer_.push_back(segment);
  // Waiting for half a block more keeps the last one from being too short to say anything.
  const Nanos block = block_length * traits_.pace();
  if (segment.end - done_ < block + std::max(block / 2, margin_)) return;
  fit_until(std::max(done_ + block, segment.start - block / 2 - margin_));
  std::erase_if(buffer_, [&](const Segment& old) { return old.end < done_ - margin_; });
}

void DeviceFit::fit_until(Nanos until) {
  const Nanos from = std::max(std::exchange(done_, until), from_);
  const Nanos to = std::min(until, to_);
  if (from >= to) return;
  // Power readings trail the power, so a region just before these times still shows in them.
  if (traits_.constant ||
      (traits_.cumulative ? timeline_.only_state(from, to)
                          : timeline_.only_state(from - margin_, to + margin_))) {
    split_by_time(from, to);
  } else {
    fit_block(from, to);
  }
}

void DeviceFit::split_by_time(Nanos from, Nanos to) {
  std::unordered_map<StateId, std::pair<Joules, Seconds>> sums;
  std::size_t cursor = 0;
  for (const Segment& segment : buffer_) {
    const Segment part = segment.within(from, to);
    timeline_.walk(part.start, part.end, cursor, [&](StateId state, Nanos length) {
      auto& [joules, time] = sums[state];
      joules += part.joules * (Seconds(length) / part.length());
      time += length;
    });
  }
  for (const auto& [state, sum] : sums) book(state, sum.first, sum.second);
  if (!calls_) return;
  calls_->book(from, to, [&](Nanos start, Nanos end) {
    Joules joules;
    for (auto segment = std::ranges::upper_bound(buffer_, start, {}, &Segment::end);
         segment != buffer_.end() && segment->start < end; ++segment) {
      joules += segment->within(start, end).joules;
    }
    return joules;
  });
}

void DeviceFit::fit_block(Nanos from, Nanos to) {
  const auto beyond = std::ranges::upper_bound(buffer_, to + margin_, {}, &Segment::start);
  const Series series = recover_updates({buffer_.begin(), beyond}, traits_);
  period_ = series.period;
  // A sensor's timing does not change, so it is searched for ever more rarely.
  const bool retune = std::has_single_bit(++blocks_) || !tuning_;
  if (retune) tuning_ = tune(series, traits_, timeline_, tuning_.value_or(Tuning{}).defeats);
  Tuning& tuning = *tuning_;
  const Design design(series, tuning.timing, timeline_, std::array{from, to}, most_levels);
  const Posterior posterior(
      retune ? Evidence(design, tuning.prior) : adapt(design, series, traits_, tuning.prior),
      tuning.plain);

  std::vector<std::pair<Joules, Seconds>> sums(design.states.size());
  const Exposure whole = design.exposure(from, to);
  for (const auto& [piece, time] : whole) {
    auto& sum = sums[design.pieces[piece].state];
    sum.first.value += posterior.watts(piece) * time;
    sum.second += Seconds(time);
  }
  for (std::size_t state = 0; state < sums.size(); ++state) {
    book(design.states[state].id, sums[state].first, sums[state].second);
  }
  if (calls_) {
    calls_->book(from, to, [&](Nanos start, Nanos end) {
      return posterior.joules(design.exposure(start, end));
    });
  }
  const auto exposures = by_path(design, whole);
  book_errors(design, posterior, tuning.prior, exposures);
  if (!retune) return;
  std::unordered_map<PathId, Joules> chosen;
  for (const auto& [path, exposure] : exposures) chosen[path] = posterior.joules(exposure);
  compare_rivals(series, tuning, from, to, chosen);
}

void DeviceFit::book(StateId state, Joules joules, Seconds time) {
  if (time <= 0s) return;
  for (const Timeline::Owner& owner : timeline_.owners(state))
    shares_[owner.path].own += joules * owner.share;
  timeline_.open_paths(state, paths_);
  for (const PathId path : paths_) {
    Share& share = shares_[path];
    share.joules += joules;
    share.covered += time;
  }
}

std::unordered_map<PathId, Exposure> DeviceFit::by_path(const Design& design,
                                                        const Exposure& whole) {
  std::vector<Exposure> by_state(design.states.size());
  for (const auto& part : whole) by_state[design.pieces[part.first].state].push_back(part);
  std::unordered_map<PathId, Exposure> exposures;
  for (std::size_t state = 0; state < by_state.size(); ++state) {
    if (by_state[state].empty()) continue;
    timeline_.open_paths(design.states[state].id, paths_);
    for (const PathId path : paths_) {
      Exposure& exposure = exposures[path];
      exposure.insert(exposure.end(), by_state[state].begin(), by_state[state].end());
    }
  }
  return exposures;
}

void DeviceFit::book_errors(const Design& design, const Posterior& posterior, const Prior& prior,
                            const std::unordered_map<PathId, Exposure>& exposures) {
  std::vector<std::pair<double, PathId>> ranked;
  for (const auto& [path, exposure] : exposures) {
    double time = 0;
    for (const auto& part : exposure) time += part.second;
    ranked.emplace_back(time, path);
  }
  std::ranges::sort(ranked, std::greater{});
  std::unordered_map<PathId, double> unmodelled;
  for (const PathId path : design.without_level) unmodelled[path] = 0;
  for (const Design::State& state : design.states) {
    for (const Timeline::Owner& owner : timeline_.owners(state.id)) {
      if (const auto entry = unmodelled.find(owner.path); entry != unmodelled.end())
        entry->second += state.seconds;
    }
  }
  for (std::size_t rank = 0; rank < ranked.size(); ++rank) {
    const auto [time, path] = ranked[rank];
    Uncertainty& error = shares_[path].error;
    // About a region without a level, the readings were not even asked.
    if (rank >= 2 * most_levels) {
      error.bias += prior.level * time;
      continue;
    }
    error += posterior.uncertainty(exposures.at(path));
    if (const auto own = unmodelled.find(path); own != unmodelled.end())
      error.bias += prior.level * std::min(own->second, time);
  }
}

void DeviceFit::compare_rivals(const Series& series, const Tuning& tuning, Nanos from, Nanos to,
                               const std::unordered_map<PathId, Joules>& chosen) {
  std::unordered_map<PathId, double> squares;
  for (const auto& [timing, probability] : tuning.rivals) {
    const Design design(series, timing, timeline_, std::array{from, to}, most_levels);
    const Posterior posterior(Evidence(design, tuning.prior), tuning.plain);
    for (const auto& [path, exposure] : by_path(design, design.exposure(from, to))) {
      squares[path] +=
          probability * std::pow((posterior.joules(exposure) - chosen.at(path)).value, 2);
    }
  }
  for (const auto& [path, joules] : chosen) {
    shares_[path].compared += joules.value;
    shares_[path].strayed += std::sqrt(squares[path]);
  }
}

std::unordered_map<PathId, Share> DeviceFit::finish(Joules measured) {
  if (!buffer_.empty()) fit_until(buffer_.back().end);
  Joules fitted;
  for (const auto& entry : shares_) fitted += entry.second.own;
  if (!traits_.cumulative) {
    // The total comes from the readings as they are, lag and all. What that shifts across the run's
    // edges is no region's doing, so the unmarked rest takes as much of it as it plausibly can.
    Joules& rest = shares_[0].own;
    const Joules taken = std::clamp(measured - fitted, rest * -0.25, rest * 0.25);
    rest += taken;
    fitted += taken;
  }
  const double scale = fitted > Joules{} ? measured / fitted : 0;
  if (scale == 0) shares_[0].own = measured;
  if (calls_) calls_->finish(scale);
  for (auto& [path, share] : shares_) {
    const double stray = share.compared > 0 ? share.strayed / share.compared : 0;
    share.error.bias =
        std::hypot(share.error.bias, share.joules.value * stray, share.joules.value * (scale - 1));
    share.joules = share.joules * scale;
    if (scale > 0 || path != 0) share.own = share.own * scale;
  }
  return std::move(shares_);
}

std::optional<Nanos> DeviceFit::window() const {
  if (traits_.cumulative) return std::nullopt;
  return tuning_ ? tuning_->timing.window : traits_.window;
}

}  // namespace joulemark::detail

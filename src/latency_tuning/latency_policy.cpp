#include "latency_tuning/latency_policy.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

namespace joulemark::detail::inline latency_tuning_folder {
namespace {

/// The part of all requests that may miss a target because of the lower clock.
constexpr double allowed_misses = 0.006;
/// What a change of clock is taken to need. It goes down no sooner than `shortest_hold` after one.
constexpr double change_time = 0.2;
constexpr double shortest_hold = 0.5;
/// A first token is at risk if it is expected after this part of its target.
constexpr double near_target = 0.6;
/// By how many rungs it goes below the lowest clock so far, at a time.
constexpr std::size_t boldest_step = 2;
/// A request that has fallen behind is taken to have so many tokens left in which to catch up.
constexpr double tokens_left = 30;
/// After so long without a request the clock is unlocked, so that the GPU can rest.
constexpr double longest_idle = 10;

}  // namespace

void LatencyPolicy::choose_among(const std::vector<double>& clocks) {
  parts_.clear();
  for (const double clock : clocks) parts_.push_back(clock / clocks.front());
}

void LatencyPolicy::advance(Nanos time) {
  const double now = seconds(time);
  const double length = now - std::exchange(time_, now).value_or(now);
  const Latencies slowdown =
      slowdown_at(parts_[now < changed_ + change_time ? std::max(rung_, rung_before_) : rung_]);
  unslowed_.first_token += length / slowdown.first_token;
  unslowed_.token += length / slowdown.token;
  load_ = std::max(static_cast<double>(flights_.size()), load_ * std::exp(-length / 3));
  if (flights_.empty()) return;
  const double fading = std::exp(-length / 600);
  load_sum_ = fading * load_sum_ + length * load_;
  busy_time_ = fading * busy_time_ + length;
  last_busy_ = now;
}

void LatencyPolicy::begin(std::uint64_t key, bool streams, double size, Nanos time) {
  advance(time);
  flights_[key] = {.streams = streams,
                   .size = size,
                   .ahead = waiting_ += streams ? size : 0,
                   .load = load_,
                   .start = seconds(time),
                   .unslowed_start = unslowed_};
}

void LatencyPolicy::token(std::uint64_t key, Nanos time) {
  const auto flight = flights_.find(key);
  if (flight == flights_.end() || flight->second.tokens++ > 0) return;
  advance(time);
  flight->second.first = seconds(time);
  flight->second.unslowed_first = unslowed_;
  if (flight->second.streams) waiting_ -= flight->second.size;
  size_sum_ = 0.99 * size_sum_ + flight->second.ahead;
  wait_sum_ = 0.99 * wait_sum_ + unslowed_.first_token - flight->second.unslowed_start.first_token;
}

Latencies LatencyPolicy::ratios_of(const Flight& flight, double steps, Latencies taken) const {
  const double first = targets_.first_token.value_or(0s).count();
  const double rest = steps * targets_.token.value_or(0s).count();
  if (flight.tokens > 0)
    return {first > 0 ? taken.first_token / first : 0, rest > 0 ? taken.token / rest : 0};
  // An answer that comes whole has the time of both targets together.
  const double ratio = first + rest > 0 ? taken.token / (first + rest) : 0;
  return rest > 0 ? Latencies{0, ratio} : Latencies{ratio, 0};
}

void LatencyPolicy::end(std::uint64_t key, std::optional<std::int64_t> tokens, Nanos time) {
  advance(time);
  const auto node = flights_.extract(key);
  if (!node) return;
  Flight& flight = node.mapped();
  if (flight.tokens == 0 && flight.streams) waiting_ -= flight.size;
  if (flight.tokens == 0 && !tokens) {
    // Its client gave up, or it failed. That is a miss if it had waited too long by then.
    if (!flight.streams || !targets_.first_token ||
        Seconds(seconds(time) - flight.start) <= *targets_.first_token)
      return;
    flight.tokens = 1;
    std::tie(flight.first, flight.unslowed_first) = std::pair(seconds(time), unslowed_);
  }
  if (flight.tokens == 0)
    std::tie(flight.first, flight.unslowed_first) = std::pair(flight.start, flight.unslowed_start);
  const double steps = (tokens ? static_cast<double>(*tokens) : flight.tokens) - 1;
  longest_answer_ = std::max(steps, 0.99 * longest_answer_);
  const Latencies real =
      ratios_of(flight, steps, {flight.first - flight.start, seconds(time) - flight.first});
  const Latencies unslowed =
      ratios_of(flight, steps,
                {flight.unslowed_first.first_token - flight.unslowed_start.first_token,
                 unslowed_.token - flight.unslowed_first.token});
  const auto misses = [](Latencies ratios) {
    return std::max(ratios.first_token, ratios.token) > 1;
  };
  ++judged;
  if (misses(real)) ++missed;
  // Slower requests also overlap more, and so slow each other further.
  const Latencies untuned{std::lerp(real.first_token, unslowed.first_token, 1.5),
                          std::lerp(real.token, unslowed.token, 1.5)};
  credit_ =
      std::clamp(credit_ + allowed_misses - (misses(real) && !misses(untuned) ? 1 : 0), -4.0, 3.0);
  history_.add(flight.load, unslowed);
}

bool LatencyPolicy::is_at_risk(const LatencyHistory::Outlook& outlook) const {
  const double now = time_.value_or(0);
  const Latencies slowdown = slowdown_at(parts_[outlook.rung]);
  const double pace = slowdown.first_token * wait_sum_ / std::max(size_sum_, 1e-9);
  const Seconds allowed =
      targets_.first_token.value_or(0s) + longest_answer_ * targets_.token.value_or(0s);
  for (const auto& [key, flight] : flights_) {
    if (flight.tokens == 0 && flight.streams && targets_.first_token &&
        Seconds(std::max(flight.ahead * pace, now - flight.start)) >
            near_target * *targets_.first_token)
      return true;
    if (!flight.streams && Seconds(now - flight.start) > allowed) return true;
    if (flight.tokens > 0 && targets_.token) {
      const double behind = Seconds(now - flight.first) / *targets_.token - flight.tokens;
      if (behind > tokens_left * (1 - outlook.usual_token * slowdown.token)) return true;
    }
  }
  return false;
}

std::size_t LatencyPolicy::rung(Nanos time) {
  advance(time);
  const double now = seconds(time);
  if (now >= outlooks_made_ + 1) {
    outlooks_.clear();
    outlooks_made_ = now;
  }
  const auto [entry, added] = outlooks_.try_emplace(LatencyHistory::level_of(load_));
  // A quiet second has few requests, so it may risk a larger part of them.
  const double quietness = load_sum_ / std::max(busy_time_, 1e-9) / std::max(load_, 1.0);
  if (added)
    entry->second = history_.outlook(
        load_, parts_, allowed_misses * std::exp2(credit_) * std::min(quietness, 3.0));
  const auto& outlook = entry->second;
  const bool at_top = !outlook || is_at_risk(*outlook) || now > last_busy_ + longest_idle;
  const std::size_t wanted = at_top ? 0 : std::min(outlook->rung, deepest_ + boldest_step);
  if (wanted < rung_ || (wanted > rung_ && now >= changed_ + shortest_hold && is_busy())) {
    rung_before_ = std::exchange(rung_, wanted);
    changed_ = now;
    deepest_ = std::max(deepest_, rung_);
  }
  return rung_;
}

}  // namespace joulemark::detail::inline latency_tuning_folder

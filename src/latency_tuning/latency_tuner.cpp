#include "latency_tuning/latency_tuner.h"

#include "base/json.h"
#include "base/text.h"

namespace joulemark::detail::inline latency_tuning_folder {
namespace {

constexpr Nanos turn_length = 20ms;
/// For how long it watches the working GPUs, to learn the highest clock that they reach.
constexpr Nanos watching_time = 600ms;
constexpr int megahertz_per_rung = 30;

}  // namespace

LatencyTuner::LatencyTuner(const LatencyTargets& targets, TuningHost host)
    : host_(std::move(host)),
      gpus_(std::make_unique<TunedGpus>(host_, Knob::clock)),
      policy_(targets),
      last_turn_(host_.clock->time()),
      working_(host_.clock->repeat([this] { return work(); }, 0ns)) {}

void LatencyTuner::begin(std::uint64_t key, bool streams, double size) {
  const std::lock_guard lock(mutex_);
  policy_.begin(key, streams, size, host_.clock->time());
}

void LatencyTuner::token(std::uint64_t key) {
  const std::lock_guard lock(mutex_);
  policy_.token(key, host_.clock->time());
}

void LatencyTuner::end(std::uint64_t key, std::optional<std::int64_t> tokens) {
  const std::lock_guard lock(mutex_);
  policy_.end(key, tokens, host_.clock->time());
}

void LatencyTuner::follow_policy() {
  std::unique_lock lock(mutex_);
  const Nanos time = host_.clock->time();
  const Nanos length = time - std::exchange(last_turn_, time);
  const Nanos worked = policy_.is_busy() ? length : 0ns;
  if (clocks_.empty()) {
    lock.unlock();
    if (worked > 0ns) gpus_->watch_clocks();
    watched_ += worked;
    if (watched_ < watching_time) return;
    std::vector<double> clocks = gpus_->ladder(megahertz_per_rung).settings;
    // Below about half of the highest clock, a token costs more again.
    std::erase_if(clocks,
                  [highest = clocks.front()](double clock) { return clock < 0.55 * highest; });
    lock.lock();
    policy_.choose_among(clocks_ = std::move(clocks));
    return;
  }
  busy_ += worked;
  clock_sum_ += seconds(worked) * clocks_[rung_];
  const std::size_t rung = policy_.rung(time);
  const bool changes = std::exchange(rung_, rung) != rung;
  if (changes) ++changes_;
  const auto clock = rung > 0 ? std::optional(clocks_[rung]) : std::nullopt;
  lock.unlock();
  gpus_->set(clock);
  if (!changes && time < checked_ + 1s) return;
  checked_ = time;
  gpus_->combine({});  // It throws what has failed, and notices a setting that did not stand.
}

Nanos LatencyTuner::work() {
  try {
    if (gpus_) follow_policy();
  } catch (const Error& error) {
    host_.warn(
        {"not-tuned", text("the clock is no longer tuned, and serving goes on: {}", error.what())});
    release();
  }
  return gpus_ ? turn_length : 1h;
}

void LatencyTuner::release() try {
  if (const auto gpus = std::move(gpus_)) gpus->release();
} catch (const Error& error) {
  host_.warn({"restore-failed", error.what()});
}

void LatencyTuner::finish() {
  working_.reset();
  release();
}

Json LatencyTuner::report() const {
  const std::lock_guard lock(mutex_);
  return {{"highest_clock_mhz", clocks_.empty() ? Json() : Json(clocks_.front())},
          {"mean_clock_mhz", busy_ > 0s ? Json(clock_sum_ / busy_.count()) : Json()},
          {"changes", changes_},
          {"requests", policy_.judged},
          {"missed", policy_.missed}};
}

std::string LatencyTuner::report_text() const {
  const std::lock_guard lock(mutex_);
  const std::string misses =
      text("{} of {} requests missed a target.\n", policy_.missed, policy_.judged);
  if (changes_ == 0) return "  The clock was never lowered. " + misses;
  return text("  The clock was {:.0f} MHz on average while requests ran, of {:.0f} MHz. {}",
              clock_sum_ / busy_.count(), clocks_.front(), misses);
}

}  // namespace joulemark::detail::inline latency_tuning_folder

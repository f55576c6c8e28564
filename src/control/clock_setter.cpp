#include "control/clock_setter.h"

#include "base/quantile.h"

namespace joulemark::detail::inline control_folder {

ClockSetter::ClockSetter(LeaseClient& lease, Clock& clock)
    : clock_(clock), lease_(lease), working_(clock.repeat([this] { return work(); }, 0ns)) {}

void ClockSetter::set(int megahertz, std::optional<Change> then) {
  const std::lock_guard lock(mutex_);
  wanted_ = megahertz;
  then_ = then;
  if (wanted_ != current_ || then_) working_->wake();
}

void ClockSetter::settle() {
  std::unique_lock lock(mutex_);
  clock_.wait(changed_, lock, 1s, [this] { return wanted_ == current_ || failure_; });
}

Nanos ClockSetter::delay() const {
  const std::lock_guard lock(mutex_);
  return median(std::vector(delays_.begin(), delays_.end()));
}

void ClockSetter::check() const {
  const std::lock_guard lock(mutex_);
  if (failure_) throw Error(*failure_);
}

void ClockSetter::release() {
  working_->stop(latest_time);
  lease_.release();
}

Nanos ClockSetter::work() {
  constexpr std::size_t remembered_delays = 9;
  std::unique_lock lock(mutex_);
  const Nanos start = clock_.time();
  if (then_ && start >= then_->at) {
    wanted_ = then_->megahertz;
    then_.reset();
  }
  if (failure_ || wanted_ == current_) return then_ ? then_->at - start : 1h;
  const int megahertz = wanted_;
  std::optional<Error> failure;
  current_ = 0;  // Unknown, until the change has returned.
  lock.unlock();
  try {
    lease_.set(megahertz);
  } catch (const Error& error) {
    failure = error;
  }
  lock.lock();
  failure_ = std::move(failure);
  current_ = megahertz;
  delays_.push_back(clock_.time() - start);
  if (delays_.size() > remembered_delays) delays_.pop_front();
  changed_.notify_all();
  return 0ns;
}

}  // namespace joulemark::detail::inline control_folder

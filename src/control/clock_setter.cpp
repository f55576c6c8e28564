#include "control/clock_setter.h"

#include "base/quantile.h"
#include "base/thread.h"

namespace joulemark::detail {

ClockSetter::ClockSetter(LeaseClient lease)
    : lease_(std::move(lease)),
      current_(lease_.grants().front().found),
      wanted_(current_),
      thread_(background_thread([this] { work(); })) {}

void ClockSetter::set(int megahertz, std::optional<Change> then) {
  const std::lock_guard lock(mutex_);
  wanted_ = megahertz;
  then_ = then;
  if (wanted_ != current_ || then_) changed_.notify_all();
}

void ClockSetter::settle() {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, 1s, [this] { return wanted_ == current_ || failure_; });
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
  stop();
  lease_.release();
}

void ClockSetter::stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void ClockSetter::work() {
  constexpr std::size_t remembered_delays = 9;
  std::unique_lock lock(mutex_);
  while (!stopping_ && !failure_) {
    if (then_ && now() >= then_->at) {
      wanted_ = then_->megahertz;
      then_.reset();
    }
    if (wanted_ == current_) {
      changed_.wait_for(lock, then_ ? then_->at - now() : 1h);
      continue;
    }
    const int megahertz = wanted_;
    const Nanos start = now();
    std::optional<Error> failure;
    current_ = 0;  // Unknown, until the change has returned.
    lock.unlock();
    try {
      lease_.set_clock(megahertz);
    } catch (const Error& error) {
      failure = error;
    }
    lock.lock();
    failure_ = std::move(failure);
    current_ = megahertz;
    delays_.push_back(now() - start);
    if (delays_.size() > remembered_delays) delays_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace joulemark::detail

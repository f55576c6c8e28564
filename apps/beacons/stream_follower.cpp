#include "stream_follower.h"

#include <algorithm>
#include <ctime>

namespace joulemark::detail::beacon {

std::int64_t boot_time() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

bool StreamFollower::succeeded(Driver::Status status) {
  failed_ = failed_ || (status != Driver::success && status != Driver::not_ready);
  return status == Driver::success;
}

bool StreamFollower::attach(const Driver& driver, int ordinal) {
  driver_ = &driver;
  unsigned flags = 0;
  int active = 0;
  covered_until_ = boot_time();
  return driver.device(&device_, ordinal) == Driver::success &&
         driver.context_state(device_, &flags, &active) == Driver::success && active != 0 &&
         driver.uuid(&message.uuid, device_) == Driver::success &&
         driver.retain_context(&context_, device_) == Driver::success &&
         succeeded(driver.context_id(context_, &context_id_));
}

bool StreamFollower::has_context() {
  unsigned flags = 0;
  int active = 0;
  unsigned long long id = 0;
  // The program may have reset the device, and even have started on it anew.
  failed_ = failed_ || !succeeded(driver_->context_state(device_, &flags, &active)) ||
            active == 0 || !succeeded(driver_->context_id(context_, &id)) || id != context_id_;
  return !failed_;
}

bool StreamFollower::is_usable() {
  if (!has_context() || !succeeded(driver_->set_context(context_))) return false;
  // Using the default stream would spoil a graph that is being captured on a blocking stream.
  int capture = 0;
  const Driver::Status status = driver_->is_capturing(Driver::default_stream, &capture);
  return status != Driver::capture_implicit && succeeded(status);
}

void StreamFollower::collect() {
  constexpr std::int64_t least_work = 20'000;  // A beacon itself takes a few microseconds.
  for (; reached_ < put_ && has_context(); ++reached_) {
    Beacon& next = beacon(reached_);
    const std::int64_t asked = boot_time();
    if (!succeeded(driver_->query_event(next.event))) {
      next.reached = asked;
      return;
    }
    // The GPU's clock is exact between two stamps, however late we come to read them. What we have
    // seen of the beacon ties it to ours.
    const std::int64_t seen = boot_time();
    const std::int64_t before = reached_ > 0 ? beacon(reached_ - 1).reached : 0;
    float milliseconds = 0;
    if (reached_ > 0 &&
        !(has_context() &&
          succeeded(driver_->elapsed(&milliseconds, beacon(reached_ - 1).event, next.event))))
      return;
    const auto between = static_cast<std::int64_t>(double{milliseconds} * millisecond);
    next.reached =
        reached_ > 0 ? std::clamp(before + between, std::max(before, next.reached), seen) : seen;
    const std::int64_t ran_from = std::max(before, next.launched_from);
    if (next.reached - ran_from > least_work && message.count < message.work.size())
      message.work[message.count++] = {next.launched_from, next.put_in, ran_from, next.reached};
  }
}

void StreamFollower::put_in() {
  // They come ever more rarely as the ring fills, so that it lasts while the GPU is far behind.
  const auto pending = static_cast<std::int64_t>(put_ - reached_);
  const std::int64_t time = boot_time();
  const std::int64_t spacing = pending < 128 ? 0 : millisecond << ((pending - 128) / 24 + 1);
  if (pending == most_pending || time - covered_until_ < spacing) return;
  Beacon& next = beacon(put_);
  if (next.event == nullptr && !succeeded(driver_->create_event(&next.event, 0))) return;
  if (!succeeded(driver_->record_event(next.event, Driver::default_stream))) return;
  // If that call had to wait, for room in the queue or for the driver's lock, so had any launch.
  next = {next.event, covered_until_, time, time};
  covered_until_ = boot_time();
  ++put_;
}

bool StreamFollower::tick() {
  if (!is_usable()) return false;
  collect();
  const std::int64_t time = boot_time();
  if (failed_ || (reached_ == put_ && succeeded(driver_->query_stream(Driver::default_stream)))) {
    covered_until_ = time;
    return false;
  }
  if (has_context()) put_in();
  return true;
}

}  // namespace joulemark::detail::beacon

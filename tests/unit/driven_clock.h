#pragma once

#include <algorithm>
#include <vector>

#include "base/clock.h"

namespace joulemark::detail {

/// Time passes only while somebody waits, and routines take their turns within that wait. So a
/// scenario gives the same result each time, however busy the machine is.
class DrivenClock final : public Clock {
 public:
  static constexpr Nanos start = 1000s;

  [[nodiscard]] Nanos time() const override { return time_; }
  [[nodiscard]] Nanos suspended() const override { return suspended_; }
  [[nodiscard]] Nanos worked() const override { return worked_; }
  /// Seconds for which the machine has been running.
  [[nodiscard]] double awake() const { return seconds(time_ - suspended_ - start); }

  void sleep(Nanos length) override {
    for (const Nanos end = time_ + length; length > 0ns && take_turn_by(end);) {
    }
  }

  bool wait(std::condition_variable& /*changed*/, std::unique_lock<std::mutex>& lock,
            Nanos patience, const std::function<bool()>& done) override {
    const Nanos end = time_ + patience;
    for (bool in_time = true; in_time && !done(); lock.lock()) {
      lock.unlock();
      in_time = take_turn_by(end);
    }
    return done();
  }

  std::unique_ptr<Routine> repeat(std::function<Nanos()> turn, Nanos /*leeway*/) override {
    auto routine = std::make_unique<Driven>(*this, std::move(turn));
    routines_.push_back(routine.get());
    return routine;
  }

  /// These two let no routine take a turn.
  void work(Nanos length) {
    time_ += length;
    worked_ += length;
  }
  void suspend(Nanos length) {
    time_ += length;
    suspended_ += length;
  }

 private:
  struct Driven final : Routine {
    Driven(DrivenClock& driver, std::function<Nanos()> work)
        : clock(driver), turn(std::move(work)) {}
    ~Driven() override { stop(0ns); }
    Driven(const Driven&) = delete;
    Driven& operator=(const Driven&) = delete;

    void wake() override { due = 0ns; }
    void stop(Nanos /*deadline*/) override { std::erase(clock.routines_, this); }

    DrivenClock& clock;
    std::function<Nanos()> turn;
    Nanos due{};
    bool waiting = false;  ///< Within its own turn.
  };

  /// If no turn is due by then, it goes on to `end` and returns false.
  bool take_turn_by(Nanos end) {
    const auto due = [](const Driven* routine) {
      return routine->waiting ? latest_time : routine->due;
    };
    const auto next = std::ranges::min_element(routines_, {}, due);
    if (next == routines_.end() || due(*next) > end) {
      time_ = std::max(time_, end);
      return false;
    }
    Driven& routine = **next;
    time_ = std::max(time_, std::exchange(routine.due, latest_time));
    routine.waiting = true;
    const Nanos pause = routine.turn();
    routine.waiting = false;
    routine.due = std::min(routine.due, time_ + pause);
    return true;
  }

  Nanos time_ = start;
  Nanos suspended_{};
  Nanos worked_{};
  std::vector<Driven*> routines_;
};

}  // namespace joulemark::detail

#include "base/clock.h"

#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

#include "base/process.h"
#include "base/thread.h"

namespace joulemark::detail::inline base_folder {
namespace {

/// A sleep that another thread can cut short. It takes one system call where a condition variable
/// takes two, which is a fifth of all that an idle sampler does.
class Doorbell {
 public:
  [[nodiscard]] std::uint32_t rings() const { return rings_.load(); }

  void ring() {
    ++rings_;
    syscall(SYS_futex, &rings_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  /// Returns at once if it has rung since `rings()` gave `seen`. It may also return early.
  void sleep(std::uint32_t seen, Nanos length) const {
    if (length <= 0ns) return;
    const timespec limit = as_timespec(length);
    syscall(SYS_futex, &rings_, FUTEX_WAIT_PRIVATE, seen, &limit);
  }

 private:
  std::atomic<std::uint32_t> rings_ = 0;
  static_assert(sizeof rings_ == 4);
};

class ThreadRoutine final : public Routine {
 public:
  ThreadRoutine(std::function<Nanos()> turn, Nanos leeway)
      : thread_(std::make_unique<std::thread>(background_thread(
            [state = state_, turn = std::move(turn), leeway] { run(*state, turn, leeway); }))) {}
  ~ThreadRoutine() override { stop(latest_time); }
  ThreadRoutine(const ThreadRoutine&) = delete;
  ThreadRoutine& operator=(const ThreadRoutine&) = delete;

  void wake() override { state_->wake.ring(); }

  void stop(Nanos deadline) override {
    if (process_.inherited()) std::ignore = thread_.release();  // A forked child has no threads.
    if (!thread_) return;
    state_->stopping = true;
    wake();
    while (state_->ended.rings() == 0 && now() < deadline) state_->ended.sleep(0, deadline - now());
    state_->ended.rings() > 0 ? thread_->join() : thread_->detach();
    thread_.reset();
  }

 private:
  struct State {
    Doorbell wake;
    Doorbell ended;
    std::atomic<bool> stopping = false;
  };

  [[gnu::hot]] static void run(State& state, const std::function<Nanos()>& turn, Nanos leeway) {
    for (auto seen = state.wake.rings(); !state.stopping; seen = state.wake.rings()) {
      const Nanos pause = turn();
      // The leeway holds for the sleep alone, since a thread that a turn starts would inherit it.
      if (leeway > 0ns) prctl(PR_SET_TIMERSLACK, std::clamp<Nanos>(pause / 4, 1ns, leeway).count());
      state.wake.sleep(seen, pause);
      if (leeway > 0ns) prctl(PR_SET_TIMERSLACK, 0L);
    }
    state.ended.ring();
  }

  OwningProcess process_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
  std::unique_ptr<std::thread> thread_;
};

class SystemClock final : public Clock {
 public:
  [[nodiscard, gnu::hot]] Nanos time() const override { return now(); }

  [[nodiscard]] Nanos worked() const override { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

  [[nodiscard]] Nanos suspended() const override {
    // Being preempted between the two clocks would look like a suspend.
    while (true) {
      const Nanos awake = read_clock(CLOCK_MONOTONIC);
      const Nanos total = now();
      if (read_clock(CLOCK_MONOTONIC) - awake < 10ms) return total - awake;
    }
  }

  void sleep(Nanos length) override { std::this_thread::sleep_for(length); }

  bool wait(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, Nanos patience,
            const std::function<bool()>& done) override {
    return changed.wait_for(lock, patience, std::cref(done));
  }

  std::unique_ptr<Routine> repeat(std::function<Nanos()> turn, Nanos leeway) override {
    return std::make_unique<ThreadRoutine>(std::move(turn), leeway);
  }
};

}  // namespace

Clock& system_clock() {
  // Never destroyed: sampling threads may outlive main.
  static Clock* const clock = new SystemClock;
  return *clock;
}

}  // namespace joulemark::detail::inline base_folder

#include "record/signal_relay.h"

#include <unistd.h>

#include <utility>

namespace joulemark::detail::inline record_folder {
namespace {

constexpr Nanos holding_time = 200ms;

/// The terminal signals the whole process group. Only a hang-up goes to the session's leader alone.
bool is_for_command(const siginfo_t& signal, pid_t command) {
  if (signal.si_code == SI_KERNEL && signal.si_signo != SIGALRM)
    return signal.si_signo == SIGHUP && getsid(0) == getpid();
  return signal.si_pid != command;
}

}  // namespace

SignalRelay::SignalRelay(const sigset_t& signals, const std::vector<std::string>& command)
    : witnesses_(signals, command) {}

void SignalRelay::begin() {
  witnesses_.await();
  launched_ = now();
  sigpending(&before_launch_);
}

void SignalRelay::end() { witnesses_.dismiss(); }

void SignalRelay::hold(const siginfo_t& signal, pid_t command) {
  held_.push_back({signal.si_signo, now(), is_for_command(signal, command)});
}

std::optional<Nanos> SignalRelay::next_due() const {
  return held_.empty() ? std::nullopt : std::optional(held_.front().time + holding_time);
}

std::vector<int> SignalRelay::release(pid_t command) {
  using enum Witnesses::Place;
  std::vector<int> missed;
  for (; next_due().value_or(latest_time) <= now(); held_.pop_front()) {
    const auto [signal, time, wanted] = held_.front();
    Nanos seen = witnesses_.last_saw(apart, signal);
    // A command may have left for a group of its own, as `timeout` does.
    if (getpgid(command) == getpgrp()) seen = std::max(seen, witnesses_.last_saw(in_group, signal));
    // On a busy machine, this process may learn of a signal long after a witness did.
    const bool unmatched = std::exchange(accounted_[signal], seen) != seen;
    const bool had = seen > std::max(time - (unmatched ? 2s : holding_time), launched_) &&
                     sigismember(&before_launch_, signal) == 0;
    sigdelset(&before_launch_, signal);
    if (wanted && !had) missed.push_back(signal);
  }
  return missed;
}

}  // namespace joulemark::detail::inline record_folder

#include "stacks/python_sampler.h"

#include <algorithm>
#include <thread>

#include "base/text.h"
#include "stacks/py_spy_output.h"
#include "textio/timestamp.h"

namespace joulemark::detail::inline stacks_folder {
namespace {

/// Samples a second. A long run has many calls to average over, and needs fewer.
constexpr int early_rate = 400;
constexpr int later_rate = 100;
constexpr int lowest_rate = 20;
constexpr Nanos early = 2min;
constexpr Nanos round_length = 20s;
/// For the next py-spy to find the interpreter.
constexpr Nanos overlap = 300ms;
/// A sample of a shallow stack takes about this many seconds of CPU time.
constexpr double least_cost = 2e-4;

/// py-spy's times count from its start, at which it logs its options, as in
/// "[2026-03-05T12:00:00.123456789Z INFO".
Nanos origin_of(const std::string& messages, Nanos launched) {
  const auto logged =
      parse_timestamp(messages.starts_with('[') ? messages.substr(1, messages.find(' ') - 1) : "",
                      DateOrder::month_first);
  const Nanos time = logged ? logged->time - (wall_time() - now()) : launched;
  return time >= launched && time < launched + 5s ? time
                                                  : launched;  // The clock may have been set since.
}

/// Without the options that it has logged.
std::string complaint_in(const std::string& messages) {
  for (const std::string& line : split(messages, '\n')) {
    if (line.starts_with("Error") || line.starts_with("Permission")) return line;
  }
  return "it ended without a word";
}

}  // namespace

PythonSampler::PythonSampler(Path program, int process, Threads threads, double budget,
                             StackWriter& writer)
    : program_(std::move(program)),
      process_(process),
      threads_(threads),
      writer_(writer),
      budget_(budget) {
  begin_round(std::clamp(static_cast<int>(budget / least_cost), lowest_rate, early_rate));
}

void PythonSampler::begin_round(int rate) {
  Round round{memory_file(), rate, now()};
  round.tool = std::make_unique<Tool>(
      command_line(program_, text("record --pid {} --rate {} --nonblocking --threads --function {} "
                                  "--output /proc/self/fd/0",
                                  process_, rate,
                                  threads_ == Threads::all ? "--idle --format chrometrace"
                                                           : "--format speedscope")),
      std::vector<std::string>{"RUST_LOG=py_spy::config=info"}, round.output.descriptor(), -1);
  rounds_.push_back(std::move(round));
}

void PythonSampler::collect() {
  for (Round& round : rounds_) {
    const bool is_present = !stopped_ && &round == &rounds_.back();
    if (is_present || round.written.valid() || !round.tool->await_end()) continue;
    round.written = std::async(std::launch::async, [this, &round, ended = now()] {
      const PySpyRun run{path_of(round.output),
                         process_,
                         round.rate,
                         {origin_of(round.tool->messages(), round.begun), ended}};
      try {
        threads_ == Threads::all ? write_stays(run, writer_) : write_running_times(run, writer_);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the time of a round that failed has
                                // no stacks.
      }
    });
  }
  rounds_.remove_if([](const Round& round) {
    return round.written.valid() && round.written.wait_for(0s) == std::future_status::ready;
  });
}

void PythonSampler::upkeep(double budget) {
  constexpr int most_failures = 3;
  if (stopped_) return;
  Round& present = rounds_.back();
  const Nanos age = now() - present.begun;
  const Nanos worked = present.tool->cpu_time();
  if (present.tool->await_end()) {
    // It may have come before the interpreter was ready.
    const std::string complaint = complaint_in(present.tool->messages());
    if (++failures_ < most_failures && !contains(lower(complaint), "permi"))
      return begin_round(present.rate);
    failure_ = complaint;
    return stop();
  }
  for (Round& round : rounds_) {
    if (&round != &present && age > overlap && !round.written.valid() &&
        !std::exchange(round.interrupted, true))
      round.tool->interrupt();
  }
  const double load = Seconds(worked) / age;
  const int rate =
      static_cast<int>(std::clamp<double>(present.rate * budget / (load + 1e-6), lowest_rate,
                                          now() - begun_ < early ? early_rate : later_rate));
  if (age > round_length || (age > 1s && (2 * rate < present.rate || budget > 1.5 * budget_))) {
    failures_ = 0;
    budget_ = budget;
    begin_round(rate);
  }
  collect();
}

void PythonSampler::stop() {
  stopped_ = true;
  for (Round& round : rounds_) {
    if (!round.written.valid() && !std::exchange(round.interrupted, true)) round.tool->interrupt();
  }
}

bool PythonSampler::finish(Nanos patience) {
  const Nanos deadline = now() + patience;
  for (collect(); !rounds_.empty() && now() < deadline; collect()) std::this_thread::sleep_for(2ms);
  return rounds_.empty();
}

}  // namespace joulemark::detail::inline stacks_folder

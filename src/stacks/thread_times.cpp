#include "stacks/thread_times.h"

#include <utility>

#include "base/text.h"
#include "stacks/tool.h"

namespace joulemark::detail::inline stacks_folder {

int ThreadTimes::read(bool has_children, StackWriter& writer) {
  const Nanos time = now();
  const std::optional<Nanos> before = std::exchange(read_, time);
  const Nanos whole = cpu_time_of(process_);
  std::map<int, Schedule> times;
  int busy = 0;
  for (const Path& task : list_folder(text("/proc/{}/task", process_))) {
    const auto thread = static_cast<int>(parse_integer(task.filename().native()).value_or(0));
    const auto figures = split(read_word(task / "schedstat"), ' ');
    if (figures.size() < 3) continue;
    const auto figure = [&](std::size_t index) {
      return parse_integer(figures[index]).value_or(0);
    };
    const Schedule& so_far = times[thread] = {Nanos(figure(0)), Nanos(figure(1)), figure(2)};
    const Schedule& earlier = times_[thread];
    const Nanos added = so_far.worked - earlier.worked;
    if (!before || added < 1us) continue;
    const Nanos ready = added + so_far.queued - earlier.queued;
    if (so_far.turns > earlier.turns && ready < (time - *before) * 4 / 5) in_bursts_ += added;
    writer.cpu_time(process_, thread, {*before, time, seconds(added)});
    total_ += added;
    ++busy;
  }
  for (const auto& entry : times_) {
    if (!times.contains(entry.first) && entry.first != process_)
      writer.thread_end(process_, entry.first, (time + before.value_or(time)) / 2);
  }
  if (!whole_at_first_) whole_at_first_ = before ? 0ns : whole;
  if (const Nanos rest = whole - whole_at_first_.value_or(0ns) - total_; before && rest > 1ms) {
    writer.cpu_time(process_, unseen_threads, {*before, time, seconds(rest)});
    total_ += rest;
  }
  times_ = std::move(times);
  // A wait for a child has no frame of its own in Python.
  const bool joins =
      has_children && contains(read_word(text("/proc/{}/wchan", process_)), "do_wait");
  if (joining_since_ && (!joins || time - *joining_since_ > 1s)) {
    writer.join(process_, *joining_since_, time);
    joining_since_.reset();
  }
  if (joins && !joining_since_) joining_since_ = time;
  return busy;
}

void ThreadTimes::end(StackWriter& writer) {
  if (joining_since_) writer.join(process_, *joining_since_, now());
  times_.try_emplace(process_);
  for (const auto& entry : times_) writer.thread_end(process_, entry.first, now());
}

}  // namespace joulemark::detail::inline stacks_folder

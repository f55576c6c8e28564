#include "format/mark_timing.h"

#include <algorithm>

namespace joulemark::detail::inline format_folder {

void delay_marks(std::vector<Nanos*> times, const Delays::mapped_type& delays) {
  std::ranges::stable_sort(times, {}, [](const Nanos* time) { return *time; });
  Nanos latest = Nanos::min();
  for (Nanos* time : times) {
    const auto delay = delays.find(time->count());
    latest = *time = std::max(*time + (delay == delays.end() ? 0ns : delay->second), latest + 1ns);
  }
}

Nanos judge_last_steps(std::vector<Step>& steps, const std::set<std::uint32_t>& dropped,
                       Nanos run_end, std::vector<Span>& spans) {
  constexpr int most_compared = 8;
  Nanos cut{};
  for (Step& step : steps) {
    Span& last = spans[step.span];
    if (last.end == discarded || (!last.unfinished && !dropped.contains(step.span))) continue;
    const bool cut_before = step.usual && last.resumed && step.open_ended;
    Nanos shortest = step.usual.value_or(latest_time);
    const Step* earlier = &step;
    for (int count = 0; count < most_compared && earlier->previous; ++count) {
      earlier = &steps[earlier->previous.value_or(0)];
      if (count > 0 && !earlier->previous) break;  // The first one warms up.
      const Nanos length = spans[earlier->span].end - spans[earlier->span].start;
      shortest = std::min(shortest, length);
      step.usual = std::max(step.usual.value_or(0ns), length);
    }
    if (!step.usual) continue;
    const Nanos usual = step.usual.value_or(0ns);
    const Nanos length = (last.unfinished ? run_end : last.end) - last.start;
    if (!last.unfinished && length < std::min<Nanos>(shortest / 10, 1ms)) {
      last.end = discarded;
    } else if (step.open_ended && length > usual + usual / 4 + 20ms) {
      cut += length - usual;
      last.end = cut_before ? discarded : last.start + usual;
      last.unfinished = false;
    }
  }
  return cut;
}

}  // namespace joulemark::detail::inline format_folder

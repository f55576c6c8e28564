#include "pipeline_tuning/cues.h"

#include <algorithm>

namespace joulemark::detail::inline pipeline_tuning_folder {

std::vector<Cue> cues_for(std::vector<Cue> cues, int highest, Nanos delay) {
  const Nanos shortest = std::max<Nanos>(2 * delay, 10ms);  // joulemarkd takes 200 a second.
  for (auto first = cues.begin(); first != cues.end();) {
    auto last = first;
    int megahertz = 0;
    for (Nanos time{}; last != cues.end() && time < shortest; ++last) {
      time += last->time;
      megahertz = std::max(megahertz, last->megahertz);
    }
    for (; first != last; ++first) first->megahertz = megahertz;
  }
  // A change is to arrive as the next operation begins, and a wait may leave the time for that.
  Cue later{.megahertz = highest, .next_megahertz = highest};
  for (auto cue = cues.rbegin(); cue != cues.rend(); later = *cue++) {
    const bool stays = cue->megahertz == later.megahertz;
    cue->next_megahertz = stays ? later.next_megahertz : later.megahertz;
    cue->until_next = cue->time + (stays ? later.until_next : std::min(cue->wait - delay, 0ns));
  }
  return cues;
}

}  // namespace joulemark::detail::inline pipeline_tuning_folder

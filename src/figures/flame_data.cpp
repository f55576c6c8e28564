#include "figures/flame_data.h"

#include <numeric>

#include "base/json.h"
#include "base/text.h"
#include "report/function_output.h"

namespace joulemark::detail::inline figures_folder {

Json flame_json(const std::vector<Frame>& frames, const Report& report, EnergyUnit unit) {
  constexpr std::size_t most_frames = 20'000;
  if (frames.empty() || frames.front().joules <= Joules{}) return nullptr;
  std::vector<std::size_t> kept(frames.size());
  std::iota(kept.begin(), kept.end(), 0);
  // A parent comes first, and never has less than its children, so these still form a tree.
  kept = greatest(std::move(kept), most_frames,
                  [&](std::size_t index) { return frames[index].joules; });
  std::vector<std::size_t> position_of(frames.size());
  Json list = Json::array();
  for (const std::size_t index : kept) {
    const Frame& frame = frames[index];
    position_of[index] = list.size();
    list.push_back(
        {{"parent", position_of[frame.parent]},
         {"name", printable(frame.function.name)},
         {"place", printable(place_of(frame.function.file, frame.function.line))},
         {"energy", frame.joules / unit.size},
         {"watts", frame.seconds > 0s ? Json((frame.joules / frame.seconds).value) : Json()}});
  }
  return {{"unit", unit.symbol},
          {"estimated", report.estimated_joules > Joules{}},
          {"frames", std::move(list)}};
}

}  // namespace joulemark::detail::inline figures_folder

#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "base/time.h"
#include "joulemark/basics.h"
#include "model/request.h"

namespace joulemark::detail::inline model_folder {

/// A region's name, and for a model's layers and kernels, its attributes.
struct RegionName {
  std::string name;
  std::string phase;  ///< Of training, such as "forward".
  std::string module_type;

  /// A mark holds the three as one name, with the unit separator (0x1F) between them.
  static RegionName of_mark(std::string_view joined);
  [[nodiscard]] std::string as_mark() const;
  auto operator<=>(const RegionName&) const = default;
};

/// A task with this bit is one call, which its thread interleaves with others of the same name, as
/// generators and callbacks do. It never lies within one of those.
inline constexpr std::uint64_t interleaved_task = std::uint64_t{1} << 63U;

/// The phase of the region around all of a model's passes.
inline constexpr const char* model_phase = "model";

/// The phase of the first passes, which are kept out of the layers' figures.
inline constexpr const char* warm_up_phase = "warmup";

/// Whether it is a forward pass, which has other names in evaluation and in generation.
inline bool is_forward(std::string_view phase) {
  return phase == "forward" || phase == "evaluate" || phase == "prefill" || phase == "decode";
}

/// One pass through a region.
struct Span {
  Nanos start{};
  Nanos end{};
  std::uint32_t name = 0;     ///< Index into Marks::names.
  std::uint32_t track = 0;    ///< Index into Marks::threads.
  std::uint32_t work = 0;     ///< The first of its Marks::work, counted from 1; 0 for none.
  bool resumed = false;       ///< It goes on with a call that was counted before.
  bool unfinished = false;    ///< It never ended, so `end` is only an upper bound.
  std::uint16_t devices = 0;  ///< Index into Marks::device_lists. For 0, those of its parent.
};
static_assert(sizeof(Span) == 32);

/// By start, with each span before those that it contains.
void sort_outer_first(std::vector<Span>& spans);

struct Work {
  double amount = 0;
  std::uint32_t unit = 0;  ///< Index into Marks::names.
  std::uint32_t next = 0;  ///< As Span::work.
};

/// The regions of all runs that share a clock.
class Marks {
 public:
  std::uint32_t name_id(const RegionName& name);
  /// A track is a thread (task 0) or one coroutine on it. Regions nest only within a track, and
  /// those of a coroutine within those of its thread.
  std::uint32_t track_id(std::uint32_t process, std::uint32_t thread, std::uint64_t task);

  /// Zero, which is all devices, past the most that a span can name.
  std::uint16_t device_list_id(const std::string& list);

  std::vector<RegionName> names;
  /// Ids with commas between them; or "cuda:N" for that GPU, and every device that is no GPU.
  std::vector<std::string> device_lists{""};
  /// For each track, the track of its thread.
  std::vector<std::uint32_t> threads;
  std::vector<bool> interleaved;  ///< For each track, whether its task is.
  /// Of two with the same start and end, the earlier one contains the later.
  std::vector<Span> spans;
  std::vector<Work> work;
  std::vector<ServedRequest> requests;  ///< One may come several times, as it goes on.
  std::vector<Warning> warnings;

 private:
  std::map<RegionName, std::uint32_t> name_ids_;
  std::map<std::string, std::uint16_t> list_ids_{{"", 0}};
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint64_t>, std::uint32_t> track_ids_;
};

/// The time for which a run's marks count.
struct Extent {
  Nanos begin{};
  Nanos end{};
  /// The recorder died at about `end`. The marks outlive it, so later ones are kept.
  bool crashed = false;
};

}  // namespace joulemark::detail::inline model_folder

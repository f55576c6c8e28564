#pragma once

// Two corrections to the times at which a program made its marks.

#include <map>
#include <set>
#include <span>
#include <unordered_map>

#include "model/marks.h"

namespace joulemark::detail::inline format_folder {

/// The end of a span that is to be removed.
inline constexpr Nanos discarded{-1};

/// By process, and then by the time of a mark: how much later a GPU reached it.
using Delays = std::map<std::uint32_t, std::unordered_map<std::int64_t, Nanos>>;

/// Moves the marks of one thread to the GPU's time. Those without a delay move only as far as it
/// takes to keep their order, so that regions nest as the program nested them.
void delay_marks(std::vector<Nanos*> times, const Delays::mapped_type& delays);

struct Step {
  std::uint32_t span = 0;
  std::optional<std::size_t> previous;  ///< The step before it in its loop.
  bool open_ended = false;
  /// The longest of the steps before it. It is given where an earlier pairing had those.
  std::optional<Nanos> usual;
};

/// The last step of an abandoned loop, which is `dropped` or unfinished, may not have run at all.
/// If it is open-ended, nothing says when it ended. So it is judged by the steps before it: far
/// shorter, it is discarded, and clearly longer, it is cut to their length. Returns the time that
/// was cut off.
Nanos judge_last_steps(std::vector<Step>& steps, const std::set<std::uint32_t>& dropped,
                       Nanos run_end, std::vector<Span>& spans);

}  // namespace joulemark::detail::inline format_folder

#pragma once

#include <unordered_map>

#include "regions/timeline.h"

namespace joulemark::detail::inline regions_folder {

/// Splits the energy of a timeline's crowds among their paths, in constant time for each mark.
///
/// It keeps two running sums: all energy, and what one innermost call gets of it. A path's part is
/// what they gained while it was open.
class CrowdSweep {
 public:
  struct Part {
    Joules joules;
    Joules self;
    Nanos time{};
    std::vector<Extent> stretches;  ///< In order.
  };

  explicit CrowdSweep(const Timeline& timeline) : changes_(timeline.changes()) {}

  /// Energy at steady power, within a crowd. Calls must come in order of time.
  void add(Nanos from, Nanos to, Joules joules);
  /// The parts since the last call, which must come before any gap in the readings.
  std::unordered_map<PathId, Part> take();

 private:
  struct Sums {
    Joules whole;
    Joules each;
    Nanos time{};
  };
  struct Member {
    std::uint32_t innermost = 0;
    Sums since;
  };

  void apply_changes(Nanos until);
  void settle(PathId path, Member& member);

  std::span<const Timeline::Change> changes_;  ///< Those still to come.
  std::unordered_map<PathId, Member> open_;
  std::uint64_t innermost_ = 0;
  Sums sums_;
  Nanos reached_{};
  std::unordered_map<PathId, Part> parts_;
};

}  // namespace joulemark::detail::inline regions_folder

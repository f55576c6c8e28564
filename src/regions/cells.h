#pragma once

#include "regions/stairs.h"
#include "regions/timeline.h"

namespace joulemark::detail::inline regions_folder {

/// The marks of one stretch, arranged by what may be expected to draw the same power.
///
/// A cell is the time from one mark to the next. A spell is a stretch in which one region keeps
/// recurring. An episode is a stretch in which no spell begins or ends, such as a warm-up, or the
/// loop after it.
class Cells {
 public:
  /// So many calls of a region make a loop.
  static constexpr std::size_t loop_count = 10;

  /// Cells with the same regions open, in one episode.
  struct Role {
    StateId state = 0;
    /// For the time between two regions inside a third, or outside all: the one that just ended.
    /// Otherwise 0.
    PathId after = 0;
    std::uint32_t episode = 0;
    /// Its cells last so many updates that the readings show what goes on inside each.
    bool lasting = false;
    std::size_t count = 0;
    double seconds = 0;
    std::uint64_t key = 0;  ///< The state's.
    Interval span;          ///< From the first cell to the last.
    double squares = 0;     ///< Of the cells' lengths.

    [[nodiscard]] double mean_length() const { return seconds / static_cast<double>(count); }
    [[nodiscard]] bool between() const { return after != 0; }
    [[nodiscard]] bool recurs() const { return count >= 3; }
  };

  /// Times count from `origin`. `period` is the seconds between the sensor's updates.
  Cells(const Timeline& timeline, Nanos origin, Interval stretch, double period);

  [[nodiscard]] std::size_t size() const { return role_of.size(); }
  [[nodiscard]] Interval interval(std::size_t cell) const { return {edges[cell], edges[cell + 1]}; }
  [[nodiscard]] const Role& role(std::size_t cell) const { return roles[role_of[cell]]; }

  /// The role with the most cells.
  [[nodiscard]] const Role& commonest() const;

  std::vector<double> edges;  ///< One more than there are cells.
  std::vector<std::uint32_t> role_of;
  std::vector<Role> roles;
  /// The cells with which an episode begins, in order and without the first.
  std::vector<std::uint32_t> turns;

 private:
  void assign_roles(const Timeline& timeline, const std::vector<StateId>& states, double period);
  void find_turns(const Timeline& timeline, double period);
  void split_by_episode();
};

}  // namespace joulemark::detail::inline regions_folder

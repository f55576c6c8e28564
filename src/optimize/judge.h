#pragma once

#include "optimize/loop_model.h"

namespace joulemark::detail::inline optimize_folder {

/// By how much the logarithm of the time may possibly exceed its bound. Without this, a setting
/// near the bound could never be told to be within it.
inline constexpr double bound_tolerance = 0.009;

/// Whether a slowdown is likely to be within the goal's bound, and safe not to be far beyond it.
inline bool is_within(const Normal& time, const Goal& goal) {
  return time.mean <= goal.bound() && time.upper() <= goal.bound() + bound_tolerance;
}

/// The most that a rung has had.
enum class Probed : std::uint8_t { never, cut_short, wholly };

/// What a LoopModel says of each rung, at one moment.
class Judge {
 public:
  /// `held` keeps its lead in a tie.
  Judge(const LoopModel& model, const Goal& goal, const std::vector<Probed>& probed,
        std::size_t held);

  /// The cheapest of the probed rungs that are safely within the bound, and safely no dearer than
  /// the highest.
  [[nodiscard]] std::size_t leader() const { return leader_; }
  /// The part of the cost that it saves.
  [[nodiscard]] double saving() const { return -costs_[leader_].mean; }
  /// By what part knowing more of a rung is expected to lower the leader's cost.
  [[nodiscard]] double gain(std::size_t rung) const;
  /// Whether a rung would be of no use, with that effect on time.
  [[nodiscard]] bool rules_out(std::size_t rung, double time) const;
  /// How small the deviation of a rung's time must be for it to lead. Zero if it is not expected
  /// to.
  [[nodiscard]] double deviation_needed(std::size_t rung) const;

 private:
  const LoopModel& model_;
  const Goal& goal_;
  const std::vector<Probed>& probed_;
  std::vector<Normal> times_;
  std::vector<Normal> costs_;
  std::size_t leader_ = 0;
};

}  // namespace joulemark::detail::inline optimize_folder

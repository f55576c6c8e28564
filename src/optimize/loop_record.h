#pragma once

#include <memory>

#include "optimize/judge.h"

namespace joulemark::detail::inline optimize_folder {

/// A probe that is further from the model than this part, and surely so, does not fit it.
inline constexpr double misfit_change = 0.1;

/// All probes of a loop. It keeps a model of the present work, and begins a new one when the work
/// has changed.
class LoopRecord {
 public:
  /// What became of a probe.
  enum class Verdict : std::uint8_t {
    taken,
    surprising,  ///< It is taken, but shows a small change: of the work, or of its rung's effect.
    doubted,     ///< It does not fit, and is to be repeated.
    changed      ///< The work has changed. The next probe must be of the highest setting.
  };

  LoopRecord(Ladder ladder, Watts max_watts)
      : ladder_(std::move(ladder)), max_watts_(max_watts), probed_(ladder_.size()) {}

  /// Starts from an earlier run's curve, which begins with the highest setting. Unless `per_step`,
  /// its points are each of some unknown number of steps.
  void recall(const std::vector<Point>& curve, bool per_step);
  Verdict take(const Probe& probe);
  /// Counts steps that could not be measured.
  void spend(std::size_t rung, double steps);

  /// Null until the highest setting has had a probe of this work, or one was recalled.
  [[nodiscard]] const LoopModel* model() const { return model_.get(); }
  [[nodiscard]] const std::vector<Probed>& probed() const { return probed_; }
  /// A step at each setting that has had a whole probe, highest first.
  [[nodiscard]] std::vector<Point> curve() const;
  /// By all steps so far, and that many more.
  [[nodiscard]] Spending spending(std::size_t rung = 0, double steps = 0) const;

  [[nodiscard]] const Ladder& ladder() const { return ladder_; }
  /// The models that did not begin with a recalled curve.
  [[nodiscard]] int searches() const { return searches_; }
  [[nodiscard]] bool recalled() const { return recalled_; }

 private:
  void begin_model(const std::vector<Point>& curve);
  void check_recalled(const Probe& probe);
  void accept(const Probe& probe);
  void end_model();

  Ladder ladder_;
  Watts max_watts_;
  std::unique_ptr<LoopModel> model_;
  std::vector<Probed> probed_;    ///< By rung.
  int accepted_ = 0;              ///< Probes that the model has taken.
  std::vector<Point> unchecked_;  ///< A recalled curve, until the first probe.
  std::vector<Probe> uncounted_;  ///< Steps for the next model to count.
  Spending earlier_;              ///< Under earlier models.
  int searches_ = 1;
  bool recalled_ = false;

  int misfits_in_row_ = 0;
  int patience_ = 2;            ///< So many in a row mean that the work has changed.
  std::vector<Probe> misfits_;  ///< Those that no model has counted,
  Spending unresolved_;         ///< and what they may have spent.
};

}  // namespace joulemark::detail::inline optimize_folder

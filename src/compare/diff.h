#pragma once

#include "compare/statistics.h"
#include "compare/yardstick.h"
#include "joulemark/report.h"

namespace joulemark::detail::inline compare_folder {

/// Something that was measured, once or several times.
struct Subject {
  std::string name;
  std::vector<Report> runs;  ///< At least one.
  bool stopped = false;      ///< It is from a bench that ended early.
};

/// One figure, before and after.
struct Difference {
  std::optional<Spread> before;  ///< Empty for a region that is only on the other side.
  std::optional<Spread> after;
  std::optional<RelativeChange> change;
  bool resolved = true;
  /// False if the runs' variation, or the sensor fit's error, could explain the change. Empty if
  /// neither is known.
  std::optional<bool> detectable;
  bool exceeds = false;
  /// It neither exceeds the limit, nor is known to keep it.
  bool inconclusive = false;

  [[nodiscard]] double gain() const {
    return after.value_or(Spread{}).mean - before.value_or(Spread{}).mean;
  }
};

struct RegionDifference : Difference {
  std::string path;
  std::string unit;  ///< Of the work that its figures are divided by; or empty.
  double calls_before = 0;
  double calls_after = 0;
};

/// Of its joules with what it calls. No limit is held to it.
struct FunctionDifference : Difference {
  std::string name;
  std::string file;        ///< Without its folder, so that two checkouts match.
  double self_change = 0;  ///< In joules, of the energy that is its own.
};

struct Diff {
  std::string before_name;
  std::string after_name;
  bool measured = true;  ///< Otherwise it compares estimates.
  Yardstick yardstick;
  Difference energy;                ///< By that.
  std::optional<Difference> total;  ///< If the yardstick is not the devices' whole energy.
  /// For the whole, the main region by its unit of work.
  std::optional<std::pair<Yardstick, Difference>> work;
  std::optional<Difference> time;
  std::optional<Difference> estimated;  ///< Left out of `energy`.
  std::vector<RegionDifference> regions;
  std::vector<FunctionDifference> functions;  ///< If both have some. The greatest change is first.
  std::vector<Warning> warnings;
  /// The later result lacks energy that the earlier one has, so it may hide an increase.
  bool unsound = false;
  bool like_for_like = true;

  [[nodiscard]] bool exceeds() const;
  [[nodiscard]] bool inconclusive() const;
};

/// `limit` is the largest tolerated increase, such as 0.05. The yardstick's figure is held to it.
/// If that is the whole, so is each resolved region with a hundredth of the energy or more. Throws
/// Error if the two do not have the same kind of figure.
Diff compare(const Subject& before, const Subject& after, std::optional<double> limit,
             double confidence = usual_confidence, const Yardstick& yardstick = {});

/// Whether its recorder was killed, or its command failed.
bool has_failed(const Report& run);

}  // namespace joulemark::detail::inline compare_folder

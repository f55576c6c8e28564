#pragma once

// The linear model behind the sensor fit. True power is a sum of unknown terms:
//
//   a mean + a level for each innermost open region
//     + fast drift + slow drift + slow drift of its own for each state
//     + fast drift near marks, where power ramps up or stops a little early
//
// A drift is a broken line, whose heights at its knots are the unknowns ("features"). Each update
// of the sensor is a known average of that power, plus noise. A feature touches only a few
// neighboring updates, so their covariance is a band matrix, and the fit takes time linear in their
// number.

#include <Eigen/Core>

#include <array>

#include "regions/series.h"
#include "regions/timeline.h"

namespace joulemark::detail {

using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// When the power behind an update was drawn.
struct SensorTiming {
  Nanos window{};  ///< What a power reading averages. A counter's step says so itself.
  Nanos lag{};     ///< From the end of that time to the recovered update.

  bool operator==(const SensorTiming&) const = default;
};

enum DriftKind : std::uint8_t { fast_drift, slow_drift, own_drift, edge_drift };
inline constexpr std::size_t drift_kinds = 4;

/// A fit's cost grows with the square of this. Regions beyond it are split by time.
inline constexpr std::size_t most_levels = 128;

/// Seconds spent in some of a design's pieces. Its energy is linear in their powers.
using Exposure = std::vector<std::pair<std::uint32_t, double>>;

/// The model for one series under one timing. It holds geometry only, and nothing is solved yet.
class Design {
 public:
  /// A short stretch of time that lies wholly inside or outside each update's average.
  struct Slot {
    Nanos start{};
    Nanos end{};
    std::uint32_t first_update = 0;  ///< Up to, and not with, `last_update`.
    std::uint32_t last_update = 0;
    std::uint32_t first_piece = 0;
    std::uint32_t last_piece = 0;
    bool near_mark = false;
  };
  /// The time in one slot that is spent in one state. Its power is taken to be constant.
  struct Piece {
    std::uint32_t state = 0;  ///< Index into `states`.
    double seconds = 0;
    /// For each drift, the features at the knots before and after it, and their weights.
    std::array<std::array<std::uint32_t, 2>, drift_kinds> features{};
    std::array<std::array<float, 2>, drift_kinds> weights{};
  };
  struct State {
    StateId id = 0;
    double seconds = 0;
    std::vector<std::uint32_t> levels;
  };
  struct Feature {
    DriftKind kind = fast_drift;
    std::uint32_t first_update = UINT32_MAX;
    std::uint32_t last_update = 0;
  };

  /// Only the `level_limit` regions with the most time get a level. Slots are cut at `cuts`.
  Design(const Series& series, SensorTiming timing, const Timeline& timeline,
         std::span<const Nanos> cuts, std::size_t level_limit);

  /// What lies between two times.
  [[nodiscard]] Exposure exposure(Nanos from, Nanos to) const;

  /// Calls `visit(feature, weight)` for the features that a piece's power depends on.
  template <class Visit>
  static void for_each_feature(const Piece& piece, Visit visit) {
    for (std::size_t kind = 0; kind < drift_kinds; ++kind) {
      visit(piece.features[kind][0], piece.weights[kind][0]);
      visit(piece.features[kind][1], piece.weights[kind][1]);
    }
  }

  /// A feature's weights in the updates from its first on.
  [[nodiscard]] auto column(std::size_t feature) const {
    const Feature& own = features[feature];
    return columns_.row(static_cast<Eigen::Index>(feature))
        .head(own.last_update - own.first_update);
  }

  bool cumulative;
  Eigen::VectorXd watts;       ///< For each update.
  Eigen::VectorXd lengths;     ///< The seconds that each one averages.
  std::vector<double> slacks;  ///< As Update::slack.
  std::vector<Slot> slots;
  std::vector<Piece> pieces;
  std::vector<State> states;
  std::vector<Feature> features;
  /// Each update's share of each level. Level 0 is the mean.
  RowMatrix levels;
  /// How `levels` would change if the updates' times were off by about a millisecond.
  [[nodiscard]] RowMatrix level_wobble() const;
  /// The paths that are innermost at some time, but have no level.
  std::vector<PathId> without_level;
  /// The updates' covariance from each drift of height 1. Row i ends with the diagonal.
  std::array<RowMatrix, drift_kinds> bands;

 private:
  void cut_slots(const Series& series, SensorTiming timing, std::span<const Nanos> cuts);
  void cut_pieces();
  void find_marks();
  void place_features();
  void choose_levels(std::size_t level_limit);
  void fill_matrices();

  const Timeline* timeline_;
  Nanos period_;
  std::vector<Nanos> starts_;  ///< Of what each update averages.
  std::vector<Nanos> ends_;
  std::unordered_map<StateId, std::uint32_t> state_numbers_;
  RowMatrix columns_;
};

}  // namespace joulemark::detail

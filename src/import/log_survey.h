#pragma once

#include <array>

#include "import/log_rows.h"

namespace joulemark::detail::inline import_folder {

/// What the cells of one column of energy held, in the rows of one source.
struct ColumnTally {
  std::size_t readings = 0;
  std::size_t bare = 0;   ///< Without a unit.
  std::size_t high = 0;   ///< Above what a bare figure can be in watts.
  std::size_t rises = 0;  ///< Against the reading before.
  std::size_t falls = 0;
  std::size_t unclear = 0;    ///< Cells that are ambiguous, or have another unit.
  std::string first_unclear;  ///< Its line, and what is wrong.
  double latest = 0;
  double sum = 0;
  double risen = 0;       ///< By all its rises.
  std::size_t small = 0;  ///< Cells such as "950", and such as "1.050".
  std::size_t grouped = 0;
  double highest_grouped = 0;

  [[nodiscard]] bool is_zero() const { return sum == 0 && unclear == 0; }
};

/// What has rows of its own: a GPU, a machine or a named sensor. A plain table has one.
struct LogSource {
  std::string key;
  std::string uuid;
  std::string name;
  std::string host;
  std::optional<Nanos> last;
  Nanos step{};

  /// A survey finds the rest.
  std::optional<Watts> limit;  ///< The highest.
  std::vector<ColumnTally> columns;
  std::vector<std::pair<Nanos, Nanos>>
      pauses;  ///< The end and length of steps far longer than those around them.
};

/// Says which source each row is about, and when, on a clock that never goes back.
class RowPlacer {
 public:
  explicit RowPlacer(const LogFile& file) : file_(file) {}

  /// Throws Error.
  std::pair<std::size_t, Nanos> place(const LogRows& rows);

  std::vector<LogSource> sources;  ///< In order of appearance.
  std::size_t steps_back = 0;
  std::size_t first_step_back = 0;

 private:
  struct Step {
    Nanos from;
    Nanos by;
  };

  std::size_t source_of(const LogRows& rows);

  const LogFile& file_;
  std::size_t rows_ = 0;
  std::size_t latest_ = 0;  ///< The source of the row before.
  Nanos shift_{};
  std::optional<Step> last_step_;  ///< Made by the row before.
};

/// What a first pass over the whole log finds.
struct Survey {
  std::vector<LogSource> sources;
  std::size_t rows = 0;
  std::size_t same_times = 0;  ///< Rows with the time of their source's row before.
  Nanos begin = latest_time;
  Nanos end{};
  Nanos interval{};      ///< The usual one.
  Nanos longest_step{};  ///< That is no pause.
  std::optional<Nanos> first_span;
  bool order_matters = false;
  bool local = false;
  std::string bare_time;  ///< The first, if they are numbers without a unit.
  std::size_t skipped = 0;
  std::string first_problem;
  std::size_t steps_back = 0;
  std::size_t first_step_back = 0;
};

/// Settles the file's turns and its order of day and month, and adds any doubt to `warnings`.
/// Throws Error if its rows or its times cannot be read without guessing.
Survey survey_log(LogFile& file, const ImportOptions& options, std::vector<Warning>& warnings);

}  // namespace joulemark::detail::inline import_folder

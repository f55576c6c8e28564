#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/recording.h"
#include "textio/csv_rows.h"

namespace joulemark::detail::inline import_folder {

/// Puts the times of a user's file of regions or requests on the clock of a recording's dates.
class FileTimes {
 public:
  /// `what` the file holds, for messages. Its clock may be off by up to `slack`.
  FileTimes(const Recording& recording, Path path, std::string what,
            std::optional<Nanos> stated_zone, Nanos slack = 5s);

  /// A time as it is written, taken as a Unix time.
  struct Told {
    enum class Clock : std::uint8_t { of_log, utc, local };
    Nanos time{};
    Clock clock = Clock::of_log;
  };

  /// A date and time, a Unix time, or seconds since the recording began. Throws Error.
  Told read(const CsvRows& rows, std::size_t column);
  /// For a time that comes from elsewhere.
  Told note(Told told);
  /// Call it once all are read or noted. Throws Error if the zone that it needs is unknown.
  Nanos placed(Told told);

  /// How far some times must be moved, by a zone's offset, to fall within the readings; or failing
  /// that, to meet them. With `snug`, logging is known to start or stop with them. Throws Error.
  [[nodiscard]] Nanos shift_into(const Extent& times, bool snug) const;
  [[nodiscard]] bool meets_readings(const Extent& times) const;
  /// When the recording began.
  [[nodiscard]] Nanos origin() const { return origin_; }

 private:
  [[nodiscard]] Extent extent() const;

  const Recording& recording_;
  Path path_;
  std::string what_;
  Nanos slack_;
  Nanos origin_ = latest_time;
  Told::Clock foreign_ = Told::Clock::utc;  ///< The clock that is not the readings'.
  Extent foreign_times_{latest_time, 0ns};
  std::optional<Nanos> shift_;
};

}  // namespace joulemark::detail::inline import_folder

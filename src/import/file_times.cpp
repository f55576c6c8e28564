#include "import/file_times.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace joulemark::detail::inline import_folder {
namespace {

/// March 1973. No log is that old, and no run lasts that long.
constexpr Nanos least_unix_time = 100'000'000s;

}  // namespace

FileTimes::FileTimes(const Recording& recording, Path path, std::string what,
                     std::optional<Nanos> stated_zone, Nanos slack)
    : recording_(recording), path_(std::move(path)), what_(std::move(what)), slack_(slack) {
  for (const auto& run : recording.runs) origin_ = std::min(origin_, run->header().wall_begin);
  if (recording.runs.empty()) shift_ = 0ns;
  if (!recording.runs.empty() && recording.runs.front()->header().utc_offset == 0ns)
    foreign_ = Told::Clock::local;
  if (stated_zone) shift_ = *stated_zone * (foreign_ == Told::Clock::utc ? 1 : -1);
}

FileTimes::Told FileTimes::read(const CsvRows& rows, std::size_t column) {
  const std::string_view cell = rows.cell(column);
  const std::string& unit = rows.headings()[column].unit;
  if (!unit.empty() && lower(unit) != "s")
    throw rows.refusal(text("has times in {}", in_quotes(unit)), "Give them in seconds");
  auto time = parse_timestamp(cell, DateOrder::month_first);
  if (!time || time->order_matters) {
    // Of the two ways to read 01/02/2024, the right one is near the recording.
    const auto other = parse_timestamp(cell, DateOrder::day_first);
    if (other && (!time || abs(other->time - origin_) < abs(time->time - origin_))) time = other;
  }
  if (!time) {
    throw rows.refusal(
        text("has {} in place of a time", in_quotes(cell)),
        "Give a date and time as in the log, a Unix time, or seconds since its start");
  }
  if (time->time >= least_unix_time)
    return note({time->time, time->local ? Told::Clock::local : Told::Clock::utc});
  return {time->time + (origin_ >= least_unix_time ? origin_ : 0ns)};
}

FileTimes::Told FileTimes::note(Told told) {
  if (told.clock == foreign_)
    foreign_times_ = {std::min(foreign_times_.begin, told.time),
                      std::max(foreign_times_.end, told.time)};
  return told;
}

Nanos FileTimes::placed(Told told) {
  if (told.clock != foreign_) return told.time;
  if (!shift_) shift_ = shift_into(foreign_times_, false);
  return std::clamp(told.time + *shift_, 0ns, latest_time);
}

Extent FileTimes::extent() const {
  Extent readings{origin_, 0ns};
  for (const auto& run : recording_.runs) {
    const Header& header = run->header();
    readings.end = std::max(readings.end, header.wall_begin + (end_of(*run) - header.begin));
  }
  return readings;
}

bool FileTimes::meets_readings(const Extent& times) const {
  return times.end + slack_ > origin_ && times.begin - slack_ < extent().end;
}

Nanos FileTimes::shift_into(const Extent& times, bool snug) const {
  const Extent readings = extent();
  std::array<std::vector<Nanos>, 3> fitting;  // From the best fit to the worst.
  for (Nanos shift = -14h; shift <= 14h; shift += 15min) {
    const Nanos early = times.begin + shift - readings.begin;
    const Nanos late = readings.end - times.end - shift;
    const bool within = early >= -slack_ && late >= -slack_;
    if (within && snug && std::min(early, late) < slack_) fitting[0].push_back(shift);
    if (within) fitting[1].push_back(shift);
    if (times.begin + shift < readings.end && times.end + shift > readings.begin)
      fitting[2].push_back(shift);
  }
  for (const std::vector<Nanos>& shifts : fitting) {
    if (shifts.size() == 1) return shifts.front();
  }
  throw Error(text("the {} in {} fit the readings in {} time zone", what_,
                   in_quotes(path_.native()), fitting[2].empty() ? "no" : "more than one"),
              "Give the zone of the machine that logged, as in --utc-offset +02:00");
}

}  // namespace joulemark::detail::inline import_folder

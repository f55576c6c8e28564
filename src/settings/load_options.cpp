#include "settings/load_options.h"

#include "base/errors.h"
#include "base/text.h"
#include "report/style.h"
#include "textio/timestamp.h"

namespace joulemark::detail {
namespace {

std::optional<Nanos> checked_time(std::optional<Seconds> time, const char* what, Nanos low,
                                  Nanos high, const char* range) {
  if (!time) return std::nullopt;
  if (*time >= low && *time <= high) return nanos(*time);
  throw UsageError(text("{} is {} s", what, time->count()), text("Choose from {}", range));
}

DateOrder parse_date_order(std::string_view value) {
  if (value == "day-first") return DateOrder::day_first;
  if (value == "month-first") return DateOrder::month_first;
  throw UsageError(text("--date-order is {}", in_quotes(value)), "Choose day-first or month-first");
}

}  // namespace

bool set_load_option(LoadOptions& options, std::string_view name, std::string_view value) {
  const std::string flag = text("--{}", name);
  if (name == "regions") {
    options.regions = value;
  } else if (name == "sensor-window") {
    options.sensor_window = parse_duration(value, flag);
  } else if (name == "columns") {
    options.columns = value;
  } else if (name == "interval") {
    options.interval = parse_duration(value, flag);
  } else if (name == "gpu-count") {
    options.gpu_count = parse_count(value, flag, 1, 256);
  } else if (name == "ranks-per-node") {
    options.ranks_per_node = parse_count(value, flag, 1, 1'000'000);
  } else if (name == "log-unit") {
    options.log_unit = parse_unit(value).symbol;
  } else if (name == "date-order") {
    parse_date_order(value);
    options.date_order = value;
  } else if (name == "utc-offset") {
    options.utc_offset = parse_utc_offset(value);
    if (!options.utc_offset)
      throw UsageError(text("{} is {}", flag, in_quotes(value)),
                       "Give hours and minutes ahead of UTC, as in +02:00, -05:00 or 0");
  } else {
    return false;
  }
  return true;
}

ImportOptions import_options(const LoadOptions& options) {
  if (options.gpu_count.value_or(1) < 1 || options.ranks_per_node.value_or(1) < 1) {
    throw UsageError("the number of GPUs or of ranks is below 1", "Correct it, or leave it out");
  }
  return {.columns = split(options.columns, ','),
          .interval = checked_time(options.interval, "the interval", 1ms, 1h, "1ms to 1h"),
          .gpus = options.gpu_count,
          .unit = options.log_unit.empty() ? std::nullopt
                                           : std::optional(parse_unit(options.log_unit).size),
          .ranks_per_node = options.ranks_per_node,
          .utc_offset = checked_time(options.utc_offset, "the offset from UTC", -15h, 15h,
                                     "-14:00 to +14:00"),
          .date_order = options.date_order.empty()
                            ? std::nullopt
                            : std::optional(parse_date_order(options.date_order)),
          .sensor_window =
              checked_time(options.sensor_window, "the sensor window", 1ms, 10s, "1ms to 10s")};
}

}  // namespace joulemark::detail

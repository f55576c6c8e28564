#include "settings/load_options.h"

#include "base/errors.h"
#include "base/text.h"
#include "report/style.h"
#include "textio/timestamp.h"

namespace joulemark::detail::inline settings_folder {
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

void set_offset(LoadOptions& to, std::string_view value) {
  to.utc_offset = parse_utc_offset(value);
  if (to.utc_offset) return;
  throw UsageError(text("--utc-offset is {}", in_quotes(value)),
                   "Give hours and minutes ahead of UTC, as in +02:00, -05:00 or 0");
}

struct LoadOption {
  Option option;
  void (*set)(LoadOptions& to, std::string_view value) = nullptr;
};

constexpr auto all_load_options = std::to_array<LoadOption>({
    {{"regions", 0, "FILE", "a CSV of name, start and end, or a PyTorch trace", "",
      Completion::file},
     [](auto& to, auto value) { to.regions = value; }},
    {{"requests", 0, "FILE", "a CSV of a model's requests, or a result of vllm bench serve", "",
      Completion::file},
     [](auto& to, auto value) { to.requests = value; }},
    {{"sensor-window", 0, "TIME", "what each power reading averages (default: inferred)"},
     [](auto& to, auto value) { to.sensor_window = parse_duration(value, "--sensor-window"); }},
    {{"columns", 0, "LIST", "the columns of a log with no header, as in time,gpu,power"},
     [](auto& to, auto value) { to.columns = value; }},
    {{"interval", 0, "TIME", "time between the readings of a log with no times"},
     [](auto& to, auto value) { to.interval = parse_duration(value, "--interval"); }},
    {{"gpu-count", 0, "N", "how many GPUs take turns in a log that names none"},
     [](auto& to, auto value) { to.gpu_count = parse_count(value, "--gpu-count", 1, 256); }},
    {{"log-unit", 0, "UNIT", "the unit of a log's energy, if it states none", "J Wh kWh"},
     [](auto& to, auto value) { to.log_unit = value; }},
    {{"ranks-per-node", 0, "N", "how many MPI ranks shared a machine in EA2P's report"},
     [](auto& to, auto value) {
       to.ranks_per_node = parse_count(value, "--ranks-per-node", 1, 1'000'000);
     }},
    {{"date-order", 0, "ORDER", "day-first or month-first, for dates such as 01/02/2024",
      "day-first month-first"},
     [](auto& to, auto value) { to.date_order = value; }},
    {{"utc-offset", 0, "OFFSET", "the zone of a log's local times, such as +02:00"}, set_offset},
});

}  // namespace

std::vector<Option> load_option_rows() {
  std::vector<Option> rows;
  for (const LoadOption& row : all_load_options) rows.push_back(row.option);
  return rows;
}

void set_load_option(LoadOptions& options, std::string_view name, std::string_view value) {
  for (const LoadOption& row : all_load_options) {
    if (row.option.name == name) row.set(options, value);
  }
}

ImportOptions import_options(const LoadOptions& options) {
  if (options.gpu_count.value_or(1) < 1 || options.ranks_per_node.value_or(1) < 1) {
    throw UsageError("the number of GPUs or of ranks is below 1", "Correct it, or leave it out");
  }
  return {.regions = options.regions,
          .requests = options.requests,
          .columns = split(options.columns, ','),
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

}  // namespace joulemark::detail::inline settings_folder

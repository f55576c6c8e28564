#include "import/codecarbon.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "import/stated_run.h"

namespace joulemark::detail::inline import_folder {
namespace {

constexpr Joules kilowatt_hour{3.6e6};

struct TrackedRun {
  Nanos end{};
  Header header;
  StatedSpan window;
  double consumed = 0;
};

bool has_column(const CsvRows& rows, std::string_view name) {
  return rows.column(name) < rows.headings().size();
}

/// Some versions drop a row's empty cells, which shifts the later ones. None before the energies
/// is ever empty, and the PUE always follows the Y or N of on_cloud.
std::optional<double> pue_of(const CsvRows& rows) {
  if (!has_column(rows, "pue")) return std::nullopt;
  std::size_t column = rows.column("pue");
  if (rows.column("on.cloud") + 1 == column) {
    const auto is_flag = [](std::string_view cell) {
      return lower(cell) == "y" || lower(cell) == "n";
    };
    const auto flag = std::find_if(rows.cells().rbegin(), rows.cells().rend(), is_flag);
    if (flag != rows.cells().rend()) column = rows.cells().rend() - flag;
  }
  const auto pue = rows.amount(rows.cell(column), "a PUE", 100);
  if (pue && *pue < 1) throw rows.refusal("has a PUE below 1", "Correct it, or remove the row");
  return pue;
}

/// Starting a task resets the run's duration, but not its energy. The RAM's power is a constant, so
/// its energy tells the true duration. Some versions count an interval twice, which is no such
/// reset.
void mend_duration(const CsvRows& rows, Joules ram, TrackedRun& run) {
  const double watts = rows.amount(rows.cell("ram.power"), "watts", 1e6).value_or(0);
  const Seconds implied(watts > 0 ? std::min(ram.value / watts, 1e8) : 0);
  if (implied <= 3 * run.window.length + 1s) return;
  run.window.length = nanos(implied);
  run.header.warnings.push_back({"duration-inferred",
                                 "A row's duration covers only its last task, so the time was "
                                 "taken from its RAM's energy and power."});
}

void add_devices(const CsvRows& rows, TrackedRun& run) {
  const auto energy = [&](std::string_view name) {
    return rows.amount(rows.cell(name), "kilowatt-hours", most_stated_joules / kilowatt_hour.value);
  };
  const auto pue = pue_of(rows);
  const auto add = [&](std::string id, std::string name, Method method, double amount) {
    run.header.devices.push_back(
        {.id = std::move(id), .name = std::move(name), .backend = "CodeCarbon", .stated = method});
    run.window.joules.emplace_back(kilowatt_hour * (amount / pue.value_or(1)));
  };
  const double whole = energy("energy.consumed").value_or(0);
  run.consumed = whole;
  if (!pue) {
    run.header.warnings.push_back({"pue-unknown",
                                   "The file does not state the PUE by which CodeCarbon multiplied "
                                   "its energies. If one was set, the figures include it."});
  }
  if (!has_column(rows, "cpu.energy")) {
    add("combined", "CPU and GPU", Method::estimate, whole);
    run.header.warnings.push_back({"cpu-estimated",
                                   "The energy counts as an estimate: the file does not say what "
                                   "CodeCarbon measured, and what it modelled."});
    return;
  }
  const double gpu = energy("gpu.energy").value_or(0);
  const double cpu = energy("cpu.energy").value_or(0);
  const double ram = energy("ram.energy").value_or(0);
  if (std::abs(gpu + cpu + ram - whole) > 0.02 * whole) {
    throw rows.refusal("has energies that do not add up to its energy_consumed",
                       "It may be from another version of CodeCarbon; split the file there");
  }
  if (pue) mend_duration(rows, kilowatt_hour * (ram / *pue), run);
  const bool aligned = rows.cells().size() == rows.headings().size();
  const auto model = [&](std::string_view column, const char* otherwise) {
    return aligned && !rows.cell(column).empty() ? cell_text(rows.cell(column)) : otherwise;
  };
  if (gpu > 0) {
    const bool several = aligned && parse_number(rows.cell("gpu.count")) > 1;
    add(several ? "gpu:all" : "gpu:0", model("gpu.model", "GPU"), Method::counter, gpu);
  }
  add("cpu:0", model("cpu.model", "CPU"), Method::estimate, cpu);
  add("ram:0", "RAM", Method::estimate, ram);
  run.header.warnings.push_back({"cpu-estimated",
                                 "cpu:0 counts as an estimate: the file does not say whether "
                                 "CodeCarbon read a counter, or used a model."});
  run.header.warnings.push_back(
      {"ram-estimated",
       "ram:0 is an estimate, not a measurement: it comes from CodeCarbon's model."});
}

TrackedRun read_tracked(const CsvRows& rows, const ImportOptions& options,
                        std::optional<DateOrder> order) {
  const Timestamp end = rows.time("timestamp", order.value_or(DateOrder::month_first));
  const double duration = rows.amount(rows.cell("duration"), "seconds", 1e8).value_or(0);
  const std::string project = cell_text(rows.cell("project.name"));
  const std::string task = cell_text(rows.cell("task.name"));
  TrackedRun run{.end = end.time,
                 .window = {.name = task.empty() ? project : task,
                            .length = std::max(nanos(Seconds(duration)), 1ns)}};
  if (run.window.name.empty()) run.window.name = "run";
  run.header.host = options.host;
  run.header.labels = {{"project", project}};
  if (end.local) run.header.utc_offset = options.utc_offset;
  if (!order) run.header.date_doubt = ambiguous_dates;
  add_devices(rows, run);
  if (kilowatt_hour * run.consumed > Watts{50'000} * (run.window.length + 15s)) {
    throw rows.refusal("has more energy than one machine can use in its duration",
                       "Correct it, or remove the row");
  }
  return run;
}

}  // namespace

bool is_codecarbon_header(const std::vector<Heading>& headings) {
  return CsvRows::having({"timestamp", "duration", "energy.consumed"})(headings);
}

Recording read_codecarbon(CsvRows& rows, const ImportOptions& options) {
  std::vector<TrackedRun> runs;
  std::map<std::string, std::size_t> by_id;
  const auto order = options.date_order ? options.date_order : rows.date_order("timestamp");
  rows.skip_cut_row();
  std::vector<Warning> skipped;
  while (rows.next()) {
    if (rows.cell("energy.consumed").empty() || rows.cell("duration").empty()) {
      const Error error = rows.refusal("lacks its energy or its duration", "");
      if (skipped.empty())
        skipped.push_back({"rows-skipped", text("Rows were skipped: {}.", error.cause())});
      continue;
    }
    TrackedRun run = read_tracked(rows, options, order);
    // Each flush repeats all of its run so far, whereas tasks are apart.
    const std::string id = has_column(rows, "task.name") ? "" : lower(rows.cell("run.id"));
    const std::size_t place =
        id.empty() ? runs.size() : by_id.try_emplace(id, runs.size()).first->second;
    if (place == runs.size()) {
      runs.push_back(std::move(run));
      continue;
    }
    const double rise =
        (run.consumed - runs[place].consumed) * (run.end < runs[place].end ? -1 : 1);
    if (run.end != runs[place].end && rise < -1e-3 * run.consumed) {
      throw rows.refusal(
          "has less energy than an earlier row of its run, so the rows may be increments and not "
          "totals",
          "If they are, remove the column run_id, and they are added up");
    }
    if (run.consumed >= runs[place].consumed) runs[place] = std::move(run);
  }
  if (runs.empty())
    throw Error(in_quotes(rows.path().native()) + " has no measurements", "Check the path");
  std::ranges::stable_sort(runs, {},
                           [](const TrackedRun& run) { return run.end - run.window.length; });
  Recording recording{.damage = rows.damage()};
  recording.damage.insert(recording.damage.end(), skipped.begin(), skipped.end());
  RowClock clock;
  for (TrackedRun& run : runs)
    recording.runs.push_back(clock.run_of(std::move(run.header), std::move(run.window), run.end));
  return recording;
}

}  // namespace joulemark::detail::inline import_folder

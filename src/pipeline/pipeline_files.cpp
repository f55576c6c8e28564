#include "pipeline/pipeline_files.h"

#include <cmath>

#include "base/text.h"
#include "textio/csv_rows.h"

namespace joulemark::detail::inline pipeline_folder {
namespace {

constexpr std::size_t most_clocks = 512;

bool next_whole_row(CsvRows& rows) {
  return rows.next_fitting("Write numbers with decimal points");
}

double number_in(const CsvRows& rows, std::string_view column, std::string_view unit, double most) {
  if (const std::string& given = rows.headings()[rows.column(column)].unit;
      !given.empty() && lower(given) != lower(unit))
    throw rows.refusal(text("has its {} in {}", column, in_quotes(given)),
                       "Use MHz, seconds and joules");
  const auto value =
      rows.amount(rows.cell(column), text("its {}, from 0 to {}", column, most), most);
  if (!value) throw rows.refusal(text("has no {}", column), "Fill it in, or remove the row");
  return *value;
}

int count_in(const CsvRows& rows, std::string_view column, std::string_view unit, int most) {
  const double value = number_in(rows, column, unit, most);
  if (value != std::floor(value))
    throw rows.refusal(text("has {} as its {}", value, column), "Give a whole number");
  return static_cast<int>(value);
}

/// Rounded up, so that a plan meets its deadline by the file's own figures too.
Nanos time_in(const CsvRows& rows) {
  return Nanos(std::llround(std::ceil(1e9 * number_in(rows, "time", "s", 3600) - 1e-4)));
}

Instruction instruction_in(const CsvRows& rows) {
  for (const Instruction instruction : {Instruction::forward, Instruction::backward}) {
    if (lower(rows.cell("instruction")) == name_of(instruction)) return instruction;
  }
  throw rows.refusal(text("has the instruction {}", in_quotes(rows.cell("instruction"))),
                     "Write forward or backward");
}

}  // namespace

PipelineProfile read_pipeline_profile(const Path& path) {
  CsvRows rows(path, {"stage", "instruction", "frequency", "time", "energy"},
               "Start it with the row stage,instruction,frequency,time,energy");
  PipelineProfile profile(1);
  while (next_whole_row(rows)) {
    const std::size_t stage = count_in(rows, "stage", "", most_stages - 1);
    profile.resize(std::max(profile.size(), stage + 1));
    std::vector<ClockPoint>& points =
        profile[stage].at(static_cast<std::size_t>(instruction_in(rows)));
    const ClockPoint point{count_in(rows, "frequency", "MHz", 100'000),
                           time_in(rows),
                           {number_in(rows, "energy", "J", 1e9)}};
    if (point.megahertz == 0 || point.time == 0ns || point.joules == Joules{})
      throw rows.refusal("has a frequency, time or energy of zero",
                         "Measure it for longer, or remove the row");
    if (std::ranges::count(points, point.megahertz, &ClockPoint::megahertz) > 0)
      throw rows.refusal("repeats an earlier stage, instruction and frequency",
                         "Keep one row with their mean");
    if (points.size() == most_clocks)
      throw rows.refusal(text("is past {} clocks for one operation", most_clocks), "Keep fewer");
    points.push_back(point);
  }
  for (std::size_t part = 0; part < 2 * profile.size(); ++part) {
    if (!profile[part / 2].at(part % 2).empty()) continue;
    throw Error(text("{} has no row for the {} of stage {}", in_quotes(path.native()),
                     name_of(static_cast<Instruction>(part % 2)), part / 2),
                "Number the stages from 0, and give both instructions of each");
  }
  return profile;
}

Schedule read_schedule(const Path& path) {
  CsvRows rows(path, {"gpu", "stage", "instruction", "microbatch"},
               "Start it with the row gpu,stage,instruction,microbatch");
  Schedule schedule(1);
  for (int count = 0; next_whole_row(rows); ++count) {
    if (count == most_operations)
      throw rows.refusal(text("is past {} operations", most_operations),
                         "Plan for fewer microbatches");
    const std::size_t gpu = count_in(rows, "gpu", "", most_stages - 1);
    schedule.resize(std::max(schedule.size(), gpu + 1));
    schedule[gpu].push_back({count_in(rows, "stage", "", most_stages - 1), instruction_in(rows),
                             count_in(rows, "microbatch", "", most_operations)});
  }
  if (const auto idle = std::ranges::find_if(schedule, &std::vector<Operation>::empty);
      idle != schedule.end())
    throw Error(text("{} has no row for GPU {}", in_quotes(path.native()), idle - schedule.begin()),
                "Number the GPUs from 0");
  return schedule;
}

}  // namespace joulemark::detail::inline pipeline_folder

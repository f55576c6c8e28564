#include "import/log_survey.h"

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "base/quantile.h"
#include "base/text.h"
#include "import/interleaving.h"

namespace joulemark::detail::inline import_folder {
namespace {

constexpr std::size_t most_sources = 256;
constexpr std::size_t rows_to_sample = 4096;
/// A column without a unit that is mostly above this may be in milliwatts.
constexpr double most_bare_watts = 1'500;

/// Tells a pause from a change of pace: a step is one if it is far longer than most of the five
/// that it is in the middle of.
class PauseFinder {
 public:
  void add(Nanos end, Nanos step, LogSource& source, Nanos& longest) {
    std::ranges::rotate(steps_, steps_.begin() + 1);
    steps_.back() = {end, step};
    const auto [middle_end, middle] = steps_[2];
    if (middle <= 3s) return;
    int present = 0;
    int alike = 0;
    for (const auto& [other_end, other] : steps_) {
      present += other > 0ns ? 1 : 0;
      alike += other >= middle / 5 ? 1 : 0;
    }
    if (2 * alike > present) {
      longest = std::max(longest, middle);
    } else {
      source.pauses.emplace_back(middle_end, middle);
    }
  }

 private:
  std::array<std::pair<Nanos, Nanos>, 5> steps_{};
};

void count_cell(const LogRows& rows, const EnergyColumn& column, ColumnTally& tally) {
  using enum LoggedAmount::Kind;
  const LoggedAmount amount = rows.amount(column);
  if (amount.ok()) {
    if (tally.readings++ > 0 && amount.value != tally.latest)
      ++(amount.value > tally.latest ? tally.rises : tally.falls);
    if (tally.readings > 1) tally.risen += std::max(amount.value - tally.latest, 0.0);
    tally.latest = amount.value;
    tally.sum += amount.value;
    if (amount.kind == bare) ++tally.bare;
    const std::string_view content = rows.cell(column.position);
    if (content.size() <= 3 && !contains(content, ".") && !contains(content, ",")) ++tally.small;
    if (content.size() > 4 && content.size() < 8 && content[content.size() - 4] == '.' &&
        content.front() != '0')
      std::tie(tally.grouped, tally.highest_grouped) =
          std::pair(tally.grouped + 1, std::max(tally.highest_grouped, amount.value));
    if (amount.value > (amount.kind == bare ? most_bare_watts : machine_ceiling.value))
      ++tally.high;
  } else if (amount.kind >= ambiguous && tally.unclear++ == 0) {
    tally.first_unclear =
        text("line {} has {}, {}", rows.line_number(), in_quotes(rows.cell(column.position)),
             amount.kind == ambiguous ? "whose comma or point may mark decimals or thousands"
             : is_energy(column.heading.measure) ? "whose unit is not J or Wh"
                                                 : "whose unit is not W, mW or kW");
  }
}

Survey read_through(const LogFile& file) {
  Survey survey;
  RowPlacer placer(file);
  std::vector<Nanos> steps;
  std::vector<PauseFinder> pauses(most_sources);
  const std::vector<EnergyColumn>& columns = file.layout.energies;
  LogRows rows(file);
  while (rows.next()) {
    const auto [index, time] = placer.place(rows);
    LogSource& source = placer.sources[index];
    if (survey.rows++ == 0) {
      survey.first_span = rows.span();
      if (rows.has_bare_time()) survey.bare_time = rows.cell(file.layout.time);
    }
    if (!source.columns.empty() && source.step == 0ns) ++survey.same_times;
    source.columns.resize(columns.size());
    for (std::size_t column = 0; column < columns.size(); ++column)
      count_cell(rows, columns[column], source.columns[column]);
    survey.begin = std::min(survey.begin, time);
    survey.end = std::max(survey.end, time);
    survey.order_matters = survey.order_matters || rows.time().order_matters;
    survey.local = rows.time().local;
    source.limit = std::max(source.limit, rows.limit());
    if (source.step <= 0ns) continue;
    if (steps.size() < rows_to_sample) steps.push_back(source.step);
    pauses[index].add(time, source.step, source, survey.longest_step);
  }
  std::ranges::sort(steps);
  if (!steps.empty()) survey.interval = std::min<Nanos>(steps[(steps.size() - 1) / 2], 24h);
  survey.sources = std::move(placer.sources);
  for (std::size_t index = 0; index < survey.sources.size(); ++index) {
    LogSource& source = survey.sources[index];
    for (int rest = 0; rest < 2; ++rest) pauses[index].add({}, {}, source, survey.longest_step);
    std::erase_if(source.pauses,
                  [&](const auto& pause) { return pause.second <= 5 * survey.interval; });
  }
  survey.skipped = rows.skipped();
  survey.first_problem = rows.first_problem();
  survey.steps_back = placer.steps_back;
  survey.first_step_back = placer.first_step_back;
  return survey;
}

/// Of the two ways to read 01/02/2024, the right one fits every row and never skips a month.
/// Afterwards, `order_matters` says that both fit alike.
Survey survey_in_best_order(LogFile& file, std::optional<DateOrder> stated) {
  file.order = stated.value_or(DateOrder::month_first);
  Survey month_first = read_through(file);
  const bool open = !stated && (month_first.order_matters || month_first.rows == 0);
  month_first.order_matters = false;
  if (!open) return month_first;
  file.order = DateOrder::day_first;
  Survey day_first = read_through(file);
  const auto misfit = [](const Survey& survey) {
    return std::tuple(survey.skipped, survey.steps_back, survey.end - survey.begin);
  };
  day_first.order_matters = false;
  if (std::min(day_first.interval, month_first.interval) >= 24h &&
      day_first.skipped == month_first.skipped && day_first.steps_back == month_first.steps_back &&
      misfit(day_first) != misfit(month_first)) {
    throw Error(
        text("the dates in {} may have the day or the month first", in_quotes(file.path.native())),
        "Say which, with --date-order");
  }
  if (misfit(day_first) < misfit(month_first)) return day_first;
  month_first.order_matters =
      misfit(day_first) == misfit(month_first) && day_first.begin != month_first.begin;
  file.order = DateOrder::month_first;
  return month_first;
}

/// Wall meters' exports often are. A date may seem to rise or fall if it is read in the wrong
/// order.
bool is_newest_first(LogFile& file) {
  std::tuple<std::size_t, bool, DateOrder> best{SIZE_MAX, false, file.order};
  for (const DateOrder order : {DateOrder::month_first, DateOrder::day_first}) {
    file.order = order;
    std::size_t rises = 0;
    std::size_t falls = 0;
    LogRows rows(file);
    for (std::optional<Nanos> before; rows.line_number() < rows_to_sample && rows.next();
         before = rows.time().time) {
      // Small numbers that fall may be the lengths of separate runs.
      if (rows.time().time < 10'000 * 24h && !contains(rows.cell(file.layout.time), ":") &&
          !rows.time().local)
        return false;
      if (before && rows.time().time != before) ++(rows.time().time > before ? rises : falls);
    }
    best = std::min(best, {rows.skipped() + std::min(rises, falls), falls > 5 * rises, order});
  }
  file.order = std::get<DateOrder>(best);
  return std::get<bool>(best);
}

/// Keeps the rows in memory, as only a spreadsheet's or an export's are in this order.
void reverse_rows(LogFile& file) {
  constexpr std::size_t most_lines = 2'000'000;
  constexpr std::size_t most_bytes = std::size_t{256} << 20U;
  decltype(file.reversed.lines) kept;
  std::size_t bytes = 0;
  LogRows rows(file);
  while (rows.next()) {
    bytes += kept.emplace_back(rows.line(), rows.line_number()).first.size();
    if (kept.size() > most_lines || bytes > most_bytes) {
      throw Error(text("{} has its newest row first, and is too large to be turned around",
                       in_quotes(file.path.native())),
                  "Sort its rows by time");
    }
  }
  std::ranges::reverse(kept);
  file.reversed = {std::move(kept), rows.skipped(), rows.first_problem()};
}

/// Nothing if a column tells the GPUs apart.
std::optional<int> count_turns(LogFile file, std::vector<Warning>& warnings) {
  const LogLayout& layout = file.layout;
  const EnergyHeading& first = layout.energies.front().heading;
  const bool is_gpus =
      first.consumer.kind == "gpu" ||
      (first.consumer.is_blank() && (layout.of_gpus || layout.energies.size() == 1));
  if (layout.identity || layout.host || layout.format || !is_gpus || first.consumer.index ||
      first.measure != Measure::power)
    return std::nullopt;
  std::vector<LoggedPower> sample;
  std::set<std::string> names;
  for (const DateOrder order : {DateOrder::month_first, DateOrder::day_first}) {
    file.order = order;
    for (LogRows rows(file); sample.size() < rows_to_sample && rows.next();) {
      const double watts = rows.amount(layout.energies.front()).value;
      // Some scripts write -1 for a failed read.
      sample.push_back(
          {rows.time().time, watts < 0 && !sample.empty() ? sample.back().watts : watts});
      names.emplace(rows.cell(file.layout.name));
    }
    if (!sample.empty()) break;
  }
  const Interleaving found = detect_interleaving(sample);
  if (found.gpus <= std::ssize(names)) return std::nullopt;
  if (!found.certain) {
    throw Error(
        text("{} names no GPU, and its rows may be those of {} GPUs in turn",
             in_quotes(file.path.native()), found.gpus),
        text("If they are all of one device, give --gpu-count 1, and otherwise --gpu-count {}",
             found.gpus));
  }
  if (found.gpus == 1) return std::nullopt;
  warnings.push_back(
      {"gpus-inferred", text("The log names no GPU, but its rows come in groups of "
                             "{0}, so it was read as {0} GPUs. --gpu-count N overrides that.",
                             found.gpus)});
  return found.gpus;
}

void check_order(const Survey& survey, const std::string& file) {
  if (survey.steps_back <= 1 + survey.rows / 100) return;
  throw Error(text("the times in {} go back again and again, first on line {}", file,
                   survey.first_step_back),
              "Sort its rows by time");
}

void check_rows(const Survey& survey, const std::string& file, std::vector<Warning>& warnings) {
  if (survey.skipped > 3 + survey.rows / 10 || (survey.rows == 0 && survey.skipped > 0)) {
    throw Error(
        text("{} rows of {} cannot be read; {}", survey.skipped, file, survey.first_problem),
        "Use the file as its tool wrote it, or correct those rows");
  }
  if (survey.skipped > 0) {
    warnings.push_back({"rows-skipped", text("Rows of {} were skipped ({} in all): {}.", file,
                                             survey.skipped, survey.first_problem)});
  }
  if (survey.steps_back > 0) {
    warnings.push_back({"clock-stepped", text("The clock in {} goes back on line {}. The readings "
                                              "were taken to follow at their usual pace.",
                                              file, survey.first_step_back)});
  }
}

/// A number is taken as a Unix time in the unit that its size tells, or else as seconds.
void check_bare_times(const Survey& survey, const std::string& file,
                      std::vector<Warning>& warnings) {
  constexpr Nanos year_2010 = 1'262'304'000s;
  constexpr Nanos year_2050 = 2'524'608'000s;
  if (survey.begin >= year_2010 && survey.begin < year_2050) return;
  const char* const remedy = "Give their unit in the heading or in --columns, as in \"time [ms]\"";
  if (parse_timestamp(survey.bare_time, DateOrder::month_first, 1s)
          .value_or(Timestamp{latest_time})
          .time > year_2050)
    throw Error(text("the times in {} are no Unix times, and nothing tells their unit", file),
                remedy);
  if (survey.begin > 25'569s && survey.end < 73'050s && survey.interval < 5ms) {
    throw Error(
        text("the times in {} look like a spreadsheet's count of days", file),
        "Format them as dates with seconds; if they are seconds, head the column \"time [s]\"");
  }
  const auto ends_minute = [&](const auto& pause) { return pause.second == 40s + survey.interval; };
  if (survey.end < 240'000s && std::ranges::any_of(survey.sources.front().pauses, ends_minute)) {
    throw Error(text("the times in {} look like hours, minutes and seconds without colons", file),
                "Write them as in 10:00:59; if they are seconds, head the column \"time [s]\"");
  }
  if (survey.interval < 10s) return;
  // Loggers that are this slow go by whole minutes.
  if (survey.interval > 90s && (survey.interval + 2s) % 1min > 4s)
    throw Error(text("the times in {} may be seconds or milliseconds", file), remedy);
  warnings.push_back(
      {"interval-assumed",
       text("The times in {} were taken as seconds, which puts its readings {} apart. {}.", file,
            duration_text(survey.interval), remedy)});
}

/// A row for each run has its length, its mean power and its energy, which is their product.
void check_is_series(const LogLayout& layout, const Survey& survey, const std::string& file) {
  const auto is_mean = [](const EnergyColumn& column) {
    return column.heading.measure == Measure::power && column.heading.rank == 1;
  };
  const auto is_count = [](const EnergyColumn& column) {
    return column.heading.measure == Measure::counter;
  };
  if (survey.bare_time.empty() && !layout.time_heading.unit) return;
  if (survey.begin < 1s || survey.begin > 100 * 24h || layout.time_heading.rank != 1 ||
      !std::ranges::any_of(layout.energies, is_mean) ||
      !std::ranges::any_of(layout.energies, is_count))
    return;
  throw Error(text("the rows of {} look like the totals of separate runs, and not like readings "
                   "over time",
                   file),
              "If they are readings, name the time and the energy with --columns");
}

/// Where rows share their times, the log's length is known only to one interval.
bool has_coarse_times(const Survey& survey) {
  return 3 * survey.same_times > survey.rows && survey.interval >= 1min &&
         survey.end - survey.begin < 50 * survey.interval;
}

}  // namespace

std::pair<std::size_t, Nanos> RowPlacer::place(const LogRows& rows) {
  const std::size_t index = source_of(rows);
  LogSource& source = sources[index];
  Nanos time = source.last ? *source.last + file_.interval : file_.origin;
  if (file_.layout.time) time = rows.time().time + shift_;
  if (const auto step = std::exchange(last_step_, std::nullopt);
      step && time - step->by >= step->from) {
    // Only that one row was dated wrongly.
    shift_ -= step->by;
    time = std::max(time - step->by, source.last.value_or(0ns));
  }
  if (source.last && time < *source.last) {
    // Summer time ended, or the clock was set. The readings went on at their usual pace.
    if (steps_back++ == 0) first_step_back = rows.line_number();
    last_step_ = {*source.last, *source.last + source.step - time};
    shift_ += last_step_->by;
    time = *source.last + source.step;
  }
  if (time > latest_time) {
    throw Error(text("the times in {} are out of order", in_quotes(file_.path.native())),
                "Sort its rows by time");
  }
  if (source.last) source.step = time - *source.last;
  source.last = time;
  return {index, time};
}

std::size_t RowPlacer::source_of(const LogRows& rows) {
  const LogLayout& layout = file_.layout;
  const std::string_view name = rows.cell(layout.identity ? layout.identity : layout.name);
  // Logs of several machines that were merged repeat each index.
  const std::string_view uuid = rows.cell(layout.uuid);
  const auto is_same = [&](const LogSource& source) {
    return source.host == rows.cell(layout.host) &&
           (source.uuid == uuid || !uuid.starts_with("GPU-") || !source.uuid.starts_with("GPU-"));
  };
  // GPUs nearly always come in the same order.
  latest_ = latest_ + 1 < sources.size() ? latest_ + 1 : 0;
  if (!file_.turns && !sources.empty() && sources[latest_].key == name && is_same(sources[latest_]))
    return latest_;
  // Skipped rows had their turns too.
  const std::string key =
      file_.turns ? std::to_string((rows_++ + rows.skipped()) % *file_.turns) : lower(name);
  const auto known = std::ranges::find_if(
      sources, [&](const LogSource& source) { return source.key == key && is_same(source); });
  if (known != sources.end()) return latest_ = known - sources.begin();
  if (sources.size() == most_sources) {
    throw Error(text("{} names more than {} devices", in_quotes(file_.path.native()), most_sources),
                "Check which column holds the GPU's index, and say so with --columns");
  }
  sources.push_back({key, cell_text(rows.cell(layout.uuid)), cell_text(rows.cell(layout.name)),
                     std::string(rows.cell(layout.host))});
  return latest_ = sources.size() - 1;
}

Survey survey_log(LogFile& file, const ImportOptions& options, std::vector<Warning>& warnings) {
  const std::string name = in_quotes(file.path.native());
  if (file.layout.time && !file.layout.format && is_newest_first(file)) reverse_rows(file);
  file.turns = options.gpus && !file.layout.identity ? options.gpus : count_turns(file, warnings);
  file.layout.of_gpus = file.layout.of_gpus || file.turns > 1;
  Survey survey = survey_in_best_order(file, options.date_order);
  check_is_series(file.layout, survey, name);
  check_order(survey, name);
  if (has_coarse_times(survey) || (survey.interval == 0ns && survey.same_times > 0)) {
    if (!options.interval) {
      throw Error(
          text("the times in {} are too coarse for so short a log: many rows share each", name),
          "Save it with seconds in its times, or give the time between readings with --interval");
    }
    file.origin = survey.begin;
    file.layout.time.reset();
    survey = read_through(file);
  }
  check_rows(survey, name, warnings);
  if (!survey.bare_time.empty()) check_bare_times(survey, name, warnings);
  return survey;
}

}  // namespace joulemark::detail::inline import_folder

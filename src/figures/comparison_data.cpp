#include "figures/comparison_data.h"

#include <algorithm>

#include "analysis/analysis.h"
#include "base/json.h"
#include "base/text.h"
#include "compare/change_text.h"
#include "compare/ranking_output.h"
#include "figures/figure_parts.h"

namespace joulemark::detail::inline figures_folder {
namespace {

constexpr std::size_t most_compared_regions = 12;

/// Of the devices' whole energy. Nothing if they are not comparable.
std::optional<Diff> difference_between(Subject first, Subject later, double confidence) {
  first.stopped = later.stopped = false;  // The finished runs of a bench are whole.
  try {
    return compare(first, later, std::nullopt, confidence, {.by_share = false});
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// The change, its interval and a note.
Row change_cells(const std::optional<Diff>& diff) {
  if (!diff) return {"", "", "not comparable"};
  const auto& change = diff->energy.change;
  const char* note = diff->energy.detectable == false ? "no detectable difference" : "";
  return {change ? percent_text(change->value) : "",
          change && change->interval ? interval_text(*change->interval) : "",
          diff->like_for_like ? note : "not like for like: devices, gaps or a failure"};
}

/// The paths with the most energy in any subject.
std::vector<std::string> compared_paths(const std::vector<const Report*>& reports) {
  std::vector<const RegionReport*> candidates;
  for (const Report* report : reports) {
    for (const std::size_t index : drawn_regions(*report, most_compared_regions))
      candidates.push_back(&report->regions[index]);
  }
  std::ranges::stable_sort(candidates, std::greater{}, &RegionReport::joules);
  std::vector<std::string> paths;
  for (const RegionReport* region : candidates) {
    if (paths.size() < most_compared_regions && std::ranges::count(paths, region->path) == 0)
      paths.push_back(region->path);
  }
  return paths;
}

template <class Figure>
std::optional<Spread> spread(const Subject& subject, Figure figure_of) {
  std::vector<double> values;
  for (const Report& run : subject.runs) {
    if (const std::optional<double> value = figure_of(run)) values.push_back(*value);
  }
  return spread_of(values);
}

/// A row for each subject, with its change from the first.
Json comparison(const std::vector<Subject>& subjects, const Style& style) {
  Table table{{{"name", "runs", "time", "energy", "change", "95% interval", ""}}, "lrrrrrl"};
  const double confidence =
      1 - (1 - usual_confidence) / std::max(static_cast<double>(subjects.size()) - 1, 1.0);
  for (const Subject& subject : subjects) {
    const auto time = spread(subject, [](const Report& run) {
      return run.timed ? std::optional(run.seconds.count()) : std::nullopt;
    });
    Row& row = table.rows.emplace_back(
        Row{subject.name, std::to_string(subject.runs.size()),
            spread_text(time, Metric::Kind::time, style),
            spread_text(spread(subject, compared_joules), Metric::Kind::energy, style,
                        !has_measurement(subject.runs.front()))});
    if (&subject != subjects.data())
      std::ranges::move(change_cells(difference_between(subjects.front(), subject, confidence)),
                        std::back_inserter(row));
  }
  return table_json("Whole runs", std::move(table));
}

/// For each path, each subject's energy and whether it is resolved.
Json compared_regions(const std::vector<Subject>& subjects, const Style& style) {
  std::vector<const Report*> reports;
  for (const Subject& subject : subjects) reports.push_back(&typical_run(subject));
  Json rows = Json::array();
  for (const std::string& path : compared_paths(reports)) {
    Json& row = rows.emplace_back(Json{{"path", printable(path)}});
    for (const Report* report : reports) {
      const auto found = std::ranges::find(report->regions, path, &RegionReport::path);
      const bool has_it = found != report->regions.end();
      const auto kind =
          has_measurement(*report) ? &Energy::measured_joules : &Energy::estimated_joules;
      const std::optional<Joules> joules = has_it ? *found.*kind : std::nullopt;
      row["energies"].push_back(joules ? Json(*joules / style.unit.size) : Json());
      row["resolved"].push_back(!has_it || found->resolved);
    }
  }
  return rows;
}

/// A run that failed, or lacks a device, must not win.
std::optional<Ranking> fair_ranking(const FigureInput& input) {
  std::vector<Entrant> entrants;
  for (const Subject& subject : input.subjects) {
    const auto diff = difference_between(input.subjects.front(), subject, usual_confidence);
    if (!diff || !diff->like_for_like) return std::nullopt;
    entrants.push_back({subject.name});
    for (const Report& run : subject.runs) entrants.back().runs.push_back(&run);
  }
  return ranking_of(entrants, input.yardstick);
}

Json points_of(const Ranking& ranking, const Style& style) {
  Json points = Json::array();
  const double size = style.unit.size.value;
  for (const Placing& placing : ranking.placings) {
    const Spread& energy = placing.energy;
    points.push_back({{"energy", {energy.mean / size, energy.low / size, energy.high / size}},
                      {"seconds", {placing.time.mean, placing.time.low, placing.time.high}},
                      {"trade_off", placing.is_trade_off}});
  }
  return {{"points", std::move(points)},
          {"best", ranking.best},
          {"whole", ranking.yardstick.is_whole() && ranking.yardstick.by_share != true},
          {"energy_words", compared_words(ranking.yardstick, ranking.measured)},
          {"time_words", "time" + ranking.yardstick.words()},
          {"table", table_json("Each against the best", ranking_table(ranking, style))}};
}

}  // namespace

Json comparison_data(const FigureInput& input, const Style& style) {
  const auto ranking = input.subjects.size() > 1 ? fair_ranking(input) : std::nullopt;
  // A bench of two has a verdict of its own, which has no unit of energy.
  const bool is_ranked = input.verdict.empty() || input.is_sweep || input.subjects.size() > 2;
  const std::string verdict =
      ranking && is_ranked ? ranking_verdict(*ranking, style) : input.verdict;
  Json remarks = Json::array();
  for (const std::string& remark : input.remarks) {
    if (remark != input.verdict) remarks.push_back(printable(remark));
  }
  return {{"verdict", printable(verdict)},
          {"remarks", std::move(remarks)},
          {"is_sweep", input.is_sweep && ranking},
          {"ranking", ranking ? points_of(*ranking, style) : Json()},
          {"comparison", comparison(input.subjects, style)},
          {"compared_regions", compared_regions(input.subjects, style)}};
}

}  // namespace joulemark::detail::inline figures_folder

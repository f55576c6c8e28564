#include "compare/bench_output.h"

#include <cmath>

#include "analysis/analysis.h"
#include "analysis/share_account.h"
#include "base/json.h"
#include "base/secrets.h"
#include "compare/change_text.h"
#include "compare/ranking_output.h"
#include "report/region_table.h"

namespace joulemark::detail::inline compare_folder {
namespace {

/// A sweep has too many commands for a table of each, so its ranking stands in for those.
std::optional<Ranking> sweep_of(const Bench& bench) {
  return bench.is_sweep() ? ranking_of(bench) : std::nullopt;
}

/// The metrics that people are shown, less those that no run has.
std::vector<const Metric*> shown_metrics(const Bench& bench) {
  std::vector<const Metric*> shown;
  for (const Metric& metric : metrics()) {
    const bool energy_part = metric.key == "measured_joules" || metric.key == "estimated_joules";
    const auto has_it = [&](const BenchCommand& command) {
      const auto spread = spread_of(metric, command, bench);
      return spread && (!energy_part || spread->high > 0);
    };
    if (metric.key == "job_joules" && !bench.compares_shares()) continue;
    if (metric.key == "compared_joules" && bench.yardstick.is_whole()) continue;
    if (!metric.title.empty() && std::ranges::any_of(bench.commands, has_it))
      shown.push_back(&metric);
  }
  return shown;
}

std::string metric_text(const Metric& metric, const std::optional<Spread>& spread, bool measured,
                        const Style& style) {
  const bool of_energy = metric.kind == Metric::Kind::energy || metric.kind == Metric::Kind::power;
  return spread_text(spread, metric.kind, style,
                     metric.key == "estimated_joules" || (of_energy && !measured));
}

Table runs_table(const Bench& bench, const BenchCommand& command,
                 const std::vector<const Metric*>& shown, const Style& style) {
  const Footing footing(bench);
  Table table{{{"run"}}, std::string(shown.size() + 1, 'r') + "l"};
  for (const Metric* metric : shown) table.rows.front().emplace_back(metric->title);
  for (const Repetition& run : command.runs) {
    Row row{std::to_string(table.rows.size())};
    for (const Metric* metric : shown) {
      const auto value = metric->of(run, bench);
      row.push_back(metric_text(*metric, value ? spread_of(std::span(&*value, 1)) : std::nullopt,
                                footing.measured, style));
    }
    row.emplace_back(footing.admits(run) ? "" : "left out");
    table.rows.push_back(std::move(row));
  }
  return table;
}

/// The costliest regions of each command's first run, by their units of work where all declare one.
void add_region_rows(const Bench& bench, const Style& style, Table& table) {
  constexpr std::size_t most = 8;
  std::vector<std::string> paths;
  for (const BenchCommand& command : bench.commands) {
    if (command.runs.empty()) continue;
    const Report& run = command.runs.front().report;
    for (const std::size_t index : costliest_regions(run, most)) {
      if (paths.size() < 2 * most && std::ranges::count(paths, run.regions[index].path) == 0)
        paths.push_back(run.regions[index].path);
    }
  }
  if (!paths.empty()) table.rows.push_back({"by region:"});
  for (const std::string& path : paths) {
    const Yardstick yardstick = Yardstick{bench.compares_shares(), path}.settled(bench.runs());
    Row& row =
        table.rows.emplace_back(Row{"  " + path + Yardstick{.unit = yardstick.unit}.words()});
    for (const BenchCommand& command : bench.commands)
      row.push_back(spread_text(spread_of(yardstick, command, bench), Metric::Kind::energy, style,
                                !bench.measured()));
  }
}

/// A row for each metric, and a column for each command.
Table means_table(const Bench& bench, const std::vector<const Metric*>& shown, const Style& style) {
  Table table{{{"mean ± deviation"}}, "l" + std::string(bench.commands.size(), 'r')};
  for (std::size_t i = 0; i < bench.commands.size(); ++i)
    table.rows.front().push_back(text("command {}", i + 1));
  for (const Metric* metric : shown) {
    Row& row = table.rows.emplace_back(Row{std::string(metric->title)});
    for (const BenchCommand& command : bench.commands)
      row.push_back(
          metric_text(*metric, spread_of(*metric, command, bench), bench.measured(), style));
  }
  add_region_rows(bench, style, table);
  return table;
}

std::string verdict_on(const Comparison& comparison, const Bench& bench) {
  const std::string later = in_quotes(comparison.command.name);
  const std::string first = in_quotes(bench.commands.front().name);
  const auto& energy = comparison.energy;
  for (const BenchCommand* command : {&bench.commands.front(), &comparison.command}) {
    if (energy || bench.yardstick.is_whole() || command->runs.empty() ||
        spread_of(bench.yardstick, *command, bench))
      continue;
    return text("No verdict, because {}",
                bench.yardstick.lack_in(command->runs.front().report, command->name).what());
  }
  if (!energy || !energy->interval) {
    return text(
        "No verdict on {} against {}: that takes two runs of each, with more than zero energy.",
        later, first);
  }
  const std::string what = compared_words(bench.yardstick, bench.measured());
  const std::string range = text("({:.0f}% confidence interval: {})", 100 * usual_confidence,
                                 interval_text(*energy->interval));
  std::string words =
      energy->detectable()
          ? text("{} uses {:.1f}% {} {} than {} {}.", later, 100 * std::abs(energy->value),
                 energy->value > 0 ? "more" : "less", what, first, range)
          : text("There is no detectable difference in {} between {} and {} {}.", what, later,
                 first, range);
  if (const auto& work = comparison.work; work && work->interval) {
    words += text(" Energy{}: {} ({}).",
                  main_work_of(bench.runs(), bench.compares_shares()).value_or(Yardstick{}).words(),
                  percent_text(work->value), interval_text(*work->interval));
  }
  for (const auto& [title, change] :
       {std::pair("Above idle", comparison.above_idle), std::pair("Time", comparison.time)}) {
    if (change && change->interval)
      words += text(" {}: {} ({}).", title, percent_text(change->value),
                    interval_text(*change->interval));
  }
  return words;
}

std::optional<std::string> remark_on_shares(const Bench& bench) {
  for (const BenchCommand& command : bench.commands) {
    for (const Repetition& run : command.runs) {
      for (const DeviceReport& device : run.report.devices) {
        if (!is_compared(device, has_measurement(run.report)) || is_attributed(device)) continue;
        const std::string reason = device.share.value_or(DeviceShare{}).reason;
        return text(
            "Runs in which the job's share is unknown are left out of the verdict. For {}, {}. {}",
            device.id, reason,
            reason == too_short_for_shares ? "Repeat the work inside the command."
                                           : "--devices can leave it out.");
      }
    }
  }
  return std::nullopt;
}

std::vector<std::string> remarks_on(const Bench& bench, const Style& style) {
  std::vector<std::string> remarks;
  if (bench.compares_shares()) {
    remarks.emplace_back(
        "Attributed energy is the job's share. It leaves out other programs and the idle power, so "
        "waiting costs nothing. On a quiet machine, --compare total counts the waiting too.");
  }
  if (const auto remark = bench.compares_shares() ? remark_on_shares(bench) : std::nullopt)
    remarks.push_back(*remark);
  if (bench.idle) {
    remarks.push_back(text("Idle power: {}, {}.", power_text(bench.idle, !bench.measured()),
                           bench.idle_stated ? "as stated" : "from before the first run"));
  }
  const auto estimates = spread_of(metric_named("estimated_joules"), bench.commands.front(), bench);
  if (bench.measured() && estimates && estimates->high > 0) {
    remarks.emplace_back(
        "Power, idle, tail and verdict cover the measured devices, and leave the estimates out.");
  }
  if (!bench.measured() && estimates && bench.commands.size() > 1) {
    remarks.emplace_back(
        "No sensor was read, so this compares estimates, which follow only time and CPU "
        "utilization.");
  }
  if (!bench.takes_turns()) {
    remarks.emplace_back(
        "The commands ran one after another, because their setups differ. So a drift of the "
        "machine can look like a difference.");
  }
  const bool has_ranking = ranking_of(bench).has_value();
  const bool is_ranked_sweep = has_ranking && bench.is_sweep();
  if (!is_ranked_sweep) {
    for (const Comparison& comparison : comparisons(bench))
      remarks.push_back(verdict_on(comparison, bench));
  }
  if (is_ranked_sweep || (has_ranking && bench.commands.size() > 2))
    remarks.push_back(bench_verdict(bench, style));
  if (!bench.stopped.empty()) remarks.push_back("Stopped early: " + bench.stopped + ".");
  return remarks;
}

std::string as_markdown(std::string_view words) {
  std::string out;
  for (const char c : printable(words)) {
    if (contains("\\`*_[]<>|&$~#!@", {&c, 1})) out += '\\';
    out += c;
  }
  return out;
}

std::string markdown_table(const Table& table) {
  std::string out = "\n";
  for (const Row& row : table.rows) {
    for (std::size_t i = 0; i < table.alignment.size(); ++i)
      out += "| " + as_markdown(i < row.size() ? row[i] : "") + " ";
    out += "|\n";
    if (&row != table.rows.data()) continue;
    for (const char side : table.alignment) out += side == 'r' ? "|--:" : "|---";
    out += "|\n";
  }
  return out;
}

Json command_json(const BenchCommand& command, const Bench& bench) {
  const Footing footing(bench);
  Json json{{"name", command.name},
            {"command", masked(command.command)},
            {"parameters", command.parameters}};
  for (const Metric& metric : metrics())
    json[metric.key] = spread_json(spread_of(metric, command, bench));
  Json& runs = json["runs"] = Json::array();
  for (const Repetition& run : command.runs) {
    Json entry;
    for (const Metric& metric : metrics()) entry[metric.key] = or_null(metric.of(run, bench));
    entry["counted"] = footing.admits(run);
    entry["settled"] = run.settled;
    entry["recording"] = unless_empty(run.recording);
    entry["result"] = result_json(run.report);
    runs.push_back(std::move(entry));
  }
  return json;
}

}  // namespace

std::string bench_verdict(const Bench& bench, const Style& style) {
  const auto ranking = ranking_of(bench);
  if (ranking && (bench.is_sweep() || bench.commands.size() > 2))
    return ranking_verdict(*ranking, style);
  return bench.commands.size() == 2 ? verdict_on(comparisons(bench).front(), bench) : "";
}

std::string bench_text(const Bench& bench, const Style& style) {
  const auto shown = shown_metrics(bench);
  const auto sweep = sweep_of(bench);
  std::string out;
  if (sweep) out = table_text(ranking_table(*sweep, style)) + "\n" + ranking_chart(*sweep, style);
  for (std::size_t i = 0; !sweep && i < bench.commands.size(); ++i) {
    const BenchCommand& command = bench.commands[i];
    out += style.bold(text("command {}: {}", i + 1, printable(command.name))) + "\n";
    out += (command.runs.empty() ? "  no finished run\n"
                                 : table_text(runs_table(bench, command, shown, style))) +
           "\n";
  }
  if (!sweep && !shown.empty()) out += table_text(means_table(bench, shown, style));
  for (const std::string& remark : remarks_on(bench, style))
    out += "\n" + wrapped(remark, "") + "\n";
  return out + warnings_text(all_warnings(bench), style);
}

std::string bench_markdown(const Bench& bench, const Style& style) {
  const auto shown = shown_metrics(bench);
  Table means = means_table(bench, shown, style);
  for (std::size_t i = 0; i < bench.commands.size(); ++i)
    means.rows.front()[i + 1] = bench.commands[i].name;
  const auto sweep = sweep_of(bench);
  std::string out = markdown_table(sweep ? ranking_table(*sweep, style) : means).substr(1);
  for (const std::string& remark : remarks_on(bench, style))
    out += "\n" + as_markdown(remark) + "\n";
  for (const Warning& warning : all_warnings(bench))
    out += "\n> Warning: " + as_markdown(warning.message) + "\n";
  for (const BenchCommand& command : bench.commands) {
    out += "\n### " + as_markdown(command.name) + "\n" +
           markdown_table(runs_table(bench, command, shown, style));
  }
  return out;
}

std::string bench_json(const Bench& bench) {
  const auto ranking = ranking_of(bench);
  Json json{{"schema", 1},
            {"complete", bench.stopped.empty()},
            {"stopped", unless_empty(bench.stopped)},
            {"labels", bench.labels},
            {"idle_watts", or_null(bench.idle)},
            {"compared", compared_metric(bench).key},
            {"by_share", bench.compares_shares()},
            {"region", unless_empty(bench.yardstick.region)},
            {"per", unless_empty(bench.yardstick.unit)},
            {"confidence", usual_confidence},
            {"comparisons", Json::array()},
            {"verdict", unless_empty(bench_verdict(bench, {}))},
            {"ranking", ranking ? ranking_json(*ranking) : Json()},
            {"remarks", remarks_on(bench, {})},
            {"warnings", all_warnings(bench)},
            {"commands", Json::array()}};
  for (const Comparison& comparison : comparisons(bench)) {
    json["comparisons"].push_back({{"name", comparison.command.name},
                                   {"against", bench.commands.front().name},
                                   {"energy", change_json(comparison.energy)},
                                   {"above_idle", change_json(comparison.above_idle)},
                                   {"work", change_json(comparison.work)},
                                   {"time", change_json(comparison.time)}});
  }
  for (const BenchCommand& command : bench.commands)
    json["commands"].push_back(command_json(command, bench));
  return dump(json, 2) + "\n";
}

}  // namespace joulemark::detail::inline compare_folder

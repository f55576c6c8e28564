#include "figures/figure_data.h"

#include "analysis/binned.h"
#include "base/json.h"
#include "base/time.h"
#include "figures/comparison_data.h"
#include "figures/coverage.h"
#include "figures/figure_parts.h"
#include "figures/flame_data.h"
#include "layers/layer_output.h"
#include "report/advice.h"
#include "report/breakdown.h"
#include "report/cluster_tables.h"
#include "report/function_output.h"
#include "report/region_table.h"
#include "report/serving_output.h"
#include "report/summary.h"

namespace joulemark::detail::inline figures_folder {
namespace {

constexpr std::size_t time_bins = 1500;
constexpr std::size_t most_drawn_devices = 16;
constexpr std::size_t most_shaded_regions = 8;
constexpr std::size_t most_drawn_regions = 20;
constexpr std::size_t most_listed_regions = 1000;
constexpr std::size_t most_drawn_runs = 10;

Table idle_table(const Report& report, const Style& style) {
  Table table{{{"device", "energy", "share", "time"}}, "lrrr"};
  for (const DeviceReport& device : report.devices) {
    if (!device.in_total || !device.low_utilization_joules || !(device.joules > Joules{})) continue;
    table.rows.push_back(
        {device.id, style.energy(device.low_utilization_joules, device.method == Method::estimate),
         text("{:.0f}%", 100 * (device.low_utilization_joules.value_or(Joules{}) /
                                device.joules.value_or(Joules{}))),
         device.low_utilization > 0s ? duration_text(device.low_utilization.value_or(0s))
                                     : "none"});
  }
  return table;
}

Json bins_json(const std::vector<Bin>& bins, double scale) {
  if (bins.empty()) return nullptr;
  Json json{{"mean", Json::array()}, {"low", Json::array()}, {"high", Json::array()}};
  for (const Bin& bin : bins) {
    const auto mean = bin.mean();
    json["mean"].push_back(mean ? Json(*mean * scale) : Json());
    json["low"].push_back(mean ? Json(bin.low * scale) : Json());
    json["high"].push_back(mean ? Json(bin.high * scale) : Json());
  }
  return json;
}

/// The costliest of those in the total, or else of all.
std::vector<std::size_t> drawn_devices(const Report& report) {
  std::vector<std::size_t> drawn;
  for (std::size_t i = 0; i < report.devices.size(); ++i) {
    if (report.devices[i].joules && (report.devices[i].in_total || !report.joules))
      drawn.push_back(i);
  }
  return greatest(std::move(drawn), most_drawn_devices,
                  [&](std::size_t i) { return report.devices[i].joules; });
}

class Describer {
 public:
  explicit Describer(EnergyUnit unit) : style_{unit} {}

  [[nodiscard]] Json subject(const Subject& subject) const {
    const Report& shown = typical_run(subject);
    const Binned binned(shown, time_bins);
    Json runs = Json::array();
    for (const Report& run : subject.runs) {
      const bool traced = runs.size() < most_drawn_runs || &run == &shown;
      runs.push_back(
          run_json(run, &run == &shown ? binned : Binned(traced ? run : Report{}, time_bins)));
    }
    const bool is_nested = std::ranges::any_of(shown.regions, &RegionReport::depth);
    Json warnings = Json::array();
    for (const Warning& warning : shown.warnings) warnings.push_back(printable(warning.message));
    return {
        {"name", printable(subject.name)},
        {"headline", headline(shown)},
        {"shown_run", &shown - subject.runs.data()},
        {"measured", has_measurement(shown)},
        {"runs", std::move(runs)},
        {"devices", devices_json(shown, binned)},
        {"devices_left_out", std::ranges::count_if(shown.devices,
                                                   [](const DeviceReport& device) {
                                                     return device.in_total && device.joules;
                                                   }) > std::int64_t{most_drawn_devices}},
        {"regions", regions_json(shown, binned.width)},
        {"concurrency", concurrency_json(shown)},
        {"region_count", shown.regions.size()},
        {"regions_left_out",
         drawn_regions(shown, most_drawn_regions + 1).size() > most_drawn_regions},
        {"layers", layers_of(shown)},
        {"function_note", function_note(shown)},
        {"function_flame", flame_json(function_frames(shown), shown, style_.unit)},
        {"region_flame", is_nested ? flame_json(region_frames(shown), shown, style_.unit) : Json()},
        {"answer", answer_of(shown)},
        {"advice", advice_json(advice_on(shown, style_))},
        {"unmarked", energy(shown.regions.empty() ? std::nullopt : shown.unmarked_joules)},
        {"tables", tables_json(shown)},
        {"warnings", std::move(warnings)}};
  }

 private:
  [[nodiscard]] Json energy(std::optional<Joules> joules) const {
    return joules ? Json(*joules / style_.unit.size) : Json();
  }

  /// How much, and where it went.
  [[nodiscard]] Json answer_of(const Report& report) const {
    const bool estimated = report.estimated_joules > Joules{};
    const std::string kind =
        !estimated ? "measured"
        : has_measurement(report)
            ? text("of which {} is estimated",
                   percent_of(report.estimated_joules.value_or(Joules{}), report))
            : "estimated; nothing was measured";
    std::vector<std::pair<std::string, std::string>> figures{
        {style_.energy(report.joules, estimated), report.joules ? kind : "the energy is unknown"}};
    if (report.timed) figures.emplace_back(duration_text(report.seconds), "time");
    if (const auto watts = mean_power(report))
      figures.emplace_back(power_text(watts, estimated), "mean power");
    std::ranges::move(rates_of(report, style_), std::back_inserter(figures));
    for (const Row& row : footprint_table(report, style_).rows)
      figures.emplace_back(row[1], printable(row[0] + " " + row[2]));
    std::vector<Portion> portions = breakdown_of(report);
    for (const std::size_t index :
         portions.empty() && report.joules ? drawn_devices(report) : std::vector<std::size_t>())
      portions.push_back(
          {report.devices[index].id, report.devices[index].joules.value_or(Joules{})});
    Json parts = Json::array();
    for (const auto& [name, joules] : portions) {
      parts.push_back({{"name", printable(cut_to(name, 80))},
                       {"energy", energy(joules)},
                       {"percent", percent_of(joules, report)}});
    }
    Json pairs = Json::array();
    for (const auto& [figure, words] : figures) pairs.push_back(Json::array({figure, words}));
    return {{"figures", std::move(pairs)},
            {"parts", std::move(parts)},
            {"neighbors", neighbors_text(report).value_or("")},
            {"complete", report.complete}};
  }

  [[nodiscard]] Json run_json(const Report& run, const Binned& binned) const {
    const auto joules = compared_joules(run);
    const bool timed = run.timed && run.seconds > 0s;
    const auto totals = [&](bool of_highs) {
      Json watts = Json::array();
      for (const auto total : binned.total_watts(run, of_highs)) watts.push_back(or_null(total));
      return watts;
    };
    return {{"energy", joules ? energy(Joules{*joules}) : Json()},
            {"seconds", timed ? Json(run.seconds.count()) : Json()},
            {"mean_watts",
             timed && joules && run.complete ? Json(*joules / run.seconds.count()) : Json()},
            {"complete", run.complete},
            {"bin_seconds", seconds(binned.width)},
            {"failed", has_failed(run)},
            {"watts", totals(false)},
            {"peak_watts", totals(true)}};
  }

  [[nodiscard]] Json devices_json(const Report& report, const Binned& binned) const {
    Json devices = Json::array();
    for (const std::size_t index : drawn_devices(report)) {
      const DeviceReport& device = report.devices[index];
      const Binned::Device& bins = binned.devices[index];
      devices.push_back(
          {{"id", printable(device.id)},
           {"estimated", device.method == Method::estimate},
           {"energy", energy(device.joules)},
           {"gapped", device.gap > 0s},
           {"idle", energy(device.low_utilization_joules)},
           {"band",
            device.band ? Json{energy(device.band->low), energy(device.band->high)} : Json()},
           {"watts", bins_json(bins.watts, 1)},
           {"memory", bins_json(bins.memory, 0x1p-30)},
           {"utilization", bins_json(bins.utilization, 1)}});
    }
    return devices;
  }

  [[nodiscard]] Json regions_json(const Report& report, Nanos width) const {
    std::vector<std::string> shaded;
    if (report.source && report.timed) {
      for (const std::size_t index : drawn_regions(report, most_shaded_regions))
        shaded.push_back(report.regions[index].path);
    }
    const auto open = report.source ? coverage(*report.source, shaded, width, time_bins)
                                    : std::vector<std::vector<double>>{};
    Json regions = Json::array();
    for (const std::size_t index : drawn_regions(report, most_drawn_regions)) {
      const RegionReport& region = report.regions[index];
      const std::size_t row = std::ranges::find(shaded, region.path) - shaded.begin();
      Json calls = Json::array();
      if (report.source && index < report.source->calls.size()) {
        const bool measured = has_measurement(report);
        // The fit of single calls knows nothing of a replay.
        const Watts replayed =
            (measured ? region.measured_joules : region.estimated_joules).value_or(Joules{}) /
            region.seconds;
        for (const CallEnergy& call : report.source->calls[index]) {
          calls.push_back(energy(region.isolated ? replayed * call.length
                                 : measured      ? call.measured
                                                 : call.estimated));
        }
      }
      regions.push_back(
          {{"path", printable(region.path)},
           {"depth", region.depth},
           {"count", region.count},
           {"resolved", region.resolved},
           {"measured", energy(region.measured_joules)},
           {"estimated", energy(region.estimated_joules)},
           {"error", energy(region.error_joules)},
           {"blurred",
            region.error_joules && region.seconds < static_cast<double>(region.count) * 200ms},
           {"open", row < shaded.size() ? Json(open[row]) : Json()},
           {"calls", std::move(calls)}});
    }
    return regions;
  }

  [[nodiscard]] Json concurrency_json(const Report& report) const {
    Json levels = Json::array();
    for (const ConcurrencyReport& level : report.serving.value_or(Serving()).by_concurrency) {
      levels.push_back({{"concurrency", level.concurrency},
                        {"count", level.count},
                        {"energy", energy(level.joules_per_output_token)},
                        {"throughput", level.output_tokens_per_second},
                        {"token_latency", or_null(level.token_latency)},
                        {"first_token", or_null(level.first_token)}});
    }
    return levels;
  }

  /// The modules and activities with the most energy of their own, by phase.
  [[nodiscard]] Json layers_of(const Report& report) const {
    std::map<std::string, std::pair<Joules, Json>> layers;
    for (const LayerRow& row : layer_rows(report, Grouping::block)) {
      auto& [sum, json] = layers[row.name + '\n' + row.module_type];
      sum += row.self_joules;
      json["name"] = printable(row.name);
      json["type"] = printable(row.module_type);
      json["parts"].push_back({{"phase", row.module_type.empty() ? "other" : printable(row.phase)},
                               {"energy", energy(row.self_joules)},
                               {"resolved", row.resolved || row.count == 0},
                               {"isolated", row.isolated}});
    }
    std::vector<std::pair<Joules, Json>> ranked;
    for (auto& entry : layers) ranked.push_back(std::move(entry.second));
    std::ranges::stable_sort(ranked, std::greater{}, &std::pair<Joules, Json>::first);
    Json shown = Json::array();
    for (auto& entry : std::span(ranked).first(std::min(ranked.size(), most_drawn_regions)))
      shown.push_back(std::move(entry.second));
    return shown;
  }

  [[nodiscard]] Json tables_json(const Report& report) const {
    Table labels{.alignment = "ll"};
    for (const auto& [key, value] : report.labels) labels.rows.push_back({key, value});
    return {
        {"labels", table_json("Labels", std::move(labels), false)},
        {"devices", table_json("Devices", device_table(report, style_))},
        {"shares", table_json("Who used the devices", share_table(report, style_))},
        {"ranks", table_json("Ranks", rank_table(report, style_))},
        {"usage", table_json("Usage", usage_table(report), false)},
        {"footprint", table_json("Carbon and cost", footprint_table(report, style_), false)},
        {"serving", table_json("Requests", serving_table(report, style_))},
        {"functions", table_json("Functions", function_table(report, style_, most_drawn_regions))},
        {"models", table_json("Models", model_table(report, style_))},
        {"concurrency", table_json("By concurrency", concurrency_table(report, style_))},
        {"layers",
         table_json("Layers", layer_table(report, Grouping::block, style_, most_listed_regions))},
        {"types", table_json("Layers by type",
                             layer_table(report, Grouping::type, style_, most_listed_regions))},
        {"idle", table_json("Energy spent idle", idle_table(report, style_))},
        {"regions",
         table_json("Regions", report.regions.empty()
                                   ? Table{}
                                   : region_table(report, style_, most_listed_regions))}};
  }

  Style style_;
};

}  // namespace

std::string figure_data(const FigureInput& input, EnergyUnit unit) {
  const Describer describer(unit);
  Json json = comparison_data(input, {unit});
  json.update({{"unit", unit.symbol}, {"subjects", Json::array()}, {"warnings", Json::array()}});
  for (const Subject& subject : input.subjects)
    json["subjects"].push_back(describer.subject(subject));
  for (const Warning& warning : input.warnings)
    json["warnings"].push_back(printable(warning.message));
  return dump(json);
}

}  // namespace joulemark::detail::inline figures_folder

#include "report/breakdown.h"

#include <algorithm>

#include "base/text.h"
#include "report/flame.h"
#include "report/function_output.h"
#include "report/layer_names.h"
#include "report/own_parts.h"
#include "report/work.h"

namespace joulemark::detail::inline report_folder {
namespace {

using Sums = std::map<std::string, Joules>;

Joules total_of(const Report& report) { return report.joules.value_or(Joules{}); }

Joules sum_of(const Sums& sums) {
  Joules all;
  for (const auto& entry : sums) all += entry.second;
  return all;
}

std::vector<Portion> greatest_first(const Sums& sums) {
  std::vector<Portion> portions;
  for (const auto& [name, joules] : sums) portions.push_back({name, joules});
  std::ranges::stable_sort(portions, std::greater{}, &Portion::joules);
  return portions;
}

/// The own energy of layers and activities, by the names that `key` gives them. An empty name
/// leaves one out.
template <class Key>
Sums training_sums(const Report& report, Key key) {
  const std::vector<OwnPart> parts = own_layer_parts(report);
  Sums sums;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const RegionReport& region = report.regions[index];
    if (is_layer_or_activity(region)) sums[key(region)] += sum_of(parts[index].devices);
  }
  sums.erase("");
  return sums;
}

Sums phase_sums(const Report& report) {
  return training_sums(report, [](const RegionReport& region) { return region.phase; });
}

/// What a library or a nameless function spends counts for the program's own function that called
/// it. A stored result has no stacks, so there each function has only its own energy.
Sums function_sums(const Report& report) {
  const std::vector<Frame> frames = function_frames(report);
  Sums sums;
  std::vector<std::size_t> owners(frames.size());
  for (std::size_t index = 1; index < frames.size(); ++index) {
    const Function& function = frames[index].function;
    const bool is_own = !is_a_librarys(function.file) && !function.name.ends_with('>');
    const bool is_script = !is_a_librarys(function.file) && function.name == "<module>";
    owners[index] = is_own || is_script ? index : owners[frames[index].parent];
    const std::string& name = frames[owners[index] > 0 ? owners[index] : index].function.name;
    sums[name == "<module>" ? "(imports and top level)" : name] += frames[index].self;
  }
  for (const FunctionReport& function : report.functions) {
    if (frames.empty()) sums[function.name] += function.self_joules;
  }
  return sums;
}

/// The sums, and the name of what they leave of the total.
std::pair<Sums, const char*> sums_of(const Report& report) {
  if (const auto& serving = report.serving) {
    if (serving->prefill_joules <= Joules{})
      return {{{"requests", serving->decode_joules}}, "idle"};
    return {{{"prefill", serving->prefill_joules}, {"decoding", serving->decode_joules}}, "idle"};
  }
  Sums sums = phase_sums(report);
  if (!sums.empty()) return {sums, "(rest)"};
  if (report.functions.empty() || report.unmarked_joules < total_of(report) * 0.5) {
    std::map<std::string_view, int> uses;
    for (const RegionReport& region : report.regions) ++uses[region.name];
    for (const RegionReport& region : report.regions)
      sums[uses[region.name] > 1 ? region.path : region.name] +=
          region.self_joules.value_or(Joules{});
    return {sums, "(unmarked)"};
  }
  return {function_sums(report), "(waiting, or other programs)"};
}

}  // namespace

std::vector<Portion> breakdown_of(const Report& report) {
  constexpr std::size_t most = 6;
  auto [sums, rest] = sums_of(report);
  if (sums.empty() || total_of(report) <= Joules{}) return {};
  sums[rest] += std::max(total_of(report) - sum_of(sums), Joules{});
  std::vector<Portion> portions = greatest_first(sums);
  const Joules least = total_of(report) * 0.005;
  std::erase_if(portions, [&](const Portion& portion) { return portion.joules < least * 1e-3; });
  Portion others;
  while (portions.size() > most || (portions.size() > 1 && portions.back().joules < least)) {
    others = {others.name.empty() ? portions.back().name : "(smaller ones)",
              others.joules + portions.back().joules};
    portions.pop_back();
  }
  if (others.joules > Joules{}) portions.push_back(others);
  return portions;
}

std::vector<Portion> layer_portions(const Report& report) {
  const BlockNames blocks(report);
  return greatest_first(training_sums(report, [&](const RegionReport& region) {
    return region.module_type.empty()
               ? ""
               : text("{} ({})", in_quotes(blocks.of(region)), printable(region.module_type));
  }));
}

Joules unexplained_joules(const Report& report) {
  const Joules unmarked = report.unmarked_joules.value_or(Joules{});
  const Sums phases = phase_sums(report);
  return phases.empty() ? unmarked : std::min(total_of(report) - sum_of(phases), unmarked);
}

std::optional<Watts> mean_power(const Report& report) {
  const auto has_gap = [&](const DeviceReport& device) {
    return device.in_total && device.joules && device.gap > 0.01 * report.seconds;
  };
  if (!report.joules || report.seconds <= 0s || std::ranges::any_of(report.devices, has_gap))
    return std::nullopt;
  return *report.joules / report.seconds;
}

std::string percent_of(Joules part, const Report& report) {
  const double percent = total_of(report) > Joules{} ? 100 * (part / total_of(report)) : 0;
  return percent < 0.5 ? "under 1%" : text("{:.0f}%", percent);
}

std::vector<std::pair<std::string, std::string>> rates_of(const Report& report,
                                                          const Style& style) {
  std::vector<std::pair<std::string, std::string>> rates;
  const auto add = [&](std::optional<Joules> joules, const std::string& words, bool resolved) {
    if (!joules) return;
    rates.emplace_back(style.energy(joules, report.estimated_joules > Joules{}),
                       words + (resolved ? "" : " (unresolved)"));
  };
  if (const auto& serving = report.serving) {
    if (const auto& token = serving->per_output_token) {
      const double doubt = token->joules > Joules{} ? token->error_joules / token->joules : 0;
      add(token->joules,
          text("{}per output token{}", doubt > 0.25 ? text("(±{:.0f}%) ", 100 * doubt) : "",
               serving->prefill_joules > Joules{} ? ", without the prefill" : ""),
          serving->resolved);
    }
    add(serving->joules_per_request, "per request", serving->resolved);
  } else if (const RegionReport* region = main_work_region(report)) {
    const std::string unit = common_unit({region});
    if (unit.empty() || !region->joules) return rates;
    add(*region->joules * (1 / work_of(*region, unit)),
        text("per {} in {}", printable(singular(unit)), in_quotes(shortest_name(report, *region))),
        region->resolved || region->estimated_joules > region->measured_joules);
  }
  return rates;
}

std::optional<std::string> neighbors_text(const Report& report) {
  Joules others;
  for (const DeviceReport& device : report.devices) {
    if (device.in_total && device.share) others += device.share->others.value_or(Joules{});
  }
  if (report.serving || others <= total_of(report) * 0.1) return std::nullopt;
  return text("Other programs account for about {} of the total, and these figures include them.",
              percent_of(others, report));
}

std::string breakdown_text(const Report& report, const Style& style) {
  std::vector<std::string> rates;
  for (const auto& [figure, words] : rates_of(report, style))
    rates.push_back(text("{} {}", figure, words));
  std::vector<std::string> portions;
  for (const auto& [name, joules] : breakdown_of(report)) {
    if (joules >= total_of(report) * 0.005)
      portions.push_back(text("{} {}", cut_to(name, 60), percent_of(joules, report)));
  }
  std::string out;
  if (!rates.empty())
    out +=
        "  " +
        wrapped("That is " + join(rates, ", and ") + (report.serving ? ", over all loads." : "."),
                "  ") +
        "\n";
  if (!portions.empty())
    out += "  " + wrapped("Where it went: " + join(portions, ", ") + ".", "    ") + "\n";
  if (const auto words = neighbors_text(report)) out += "  " + wrapped(*words, "  ") + "\n";
  return out.empty() ? out : "\n" + out;
}

}  // namespace joulemark::detail::inline report_folder

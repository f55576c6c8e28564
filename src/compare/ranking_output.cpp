#include "compare/ranking_output.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/text.h"
#include "compare/change_text.h"
#include "report/json.h"

namespace joulemark::detail::inline compare_folder {
namespace {

double energy_of(const Placing& placing) { return placing.energy.mean; }
double time_of(const Placing& placing) { return placing.time.mean; }

std::string certainty_of(const Ranking& ranking) {
  std::vector<std::string> tied;
  const Placing* next = nullptr;
  for (const Placing& placing : ranking.placings) {
    if (placing.is_tied()) tied.push_back(in_quotes(placing.name));
    if (placing.change && (next == nullptr || energy_of(placing) < energy_of(*next)))
      next = &placing;
  }
  if (!tied.empty())
    return text("But chance could explain its lead over {}; more runs would tell.",
                listed(tied, 5));
  if (next == nullptr || !next->change) return "";
  const RelativeChange& change = *next->change;
  return text("The next is {}, with {:.1f}% more {}.", in_quotes(next->name), 100 * change.value,
              change.interval ? text("({:.0f}% confidence interval: {})", 100 * usual_confidence,
                                     interval_text(*change.interval))
                              : "in a single run, which chance could explain");
}

}  // namespace

std::string compared_words(const Yardstick& yardstick, bool measured) {
  return text("{}{}energy{}", yardstick.by_share.value_or(false) ? "attributed " : "",
              measured ? "" : "estimated ", yardstick.words());
}

std::string ranking_verdict(const Ranking& ranking, const Style& style) {
  const Placing& best = ranking.placings[ranking.best];
  std::string words =
      text("{} uses the least {}: {}. {}", in_quotes(best.name),
           compared_words(ranking.yardstick, ranking.measured),
           style.energy(Joules{energy_of(best)}, !ranking.measured), certainty_of(ranking));
  const Placing& fastest = *std::ranges::min_element(ranking.placings, {}, time_of);
  const auto sooner = change_between(best.time, fastest.time, usual_confidence);
  if (sooner && sooner->detectable()) {
    words += text(" {} is the fastest: {:.1f}% less time, for {:.1f}% more energy.",
                  in_quotes(fastest.name), -100 * sooner->value,
                  100 * (energy_of(fastest) / energy_of(best) - 1));
  }
  if (!std::ranges::all_of(ranking.placings, &Placing::resolved))
    words += " The region is unresolved in some runs, so its figures may be off.";
  return words;
}

Table ranking_table(const Ranking& ranking, const Style& style) {
  const std::string each = Yardstick{.unit = ranking.yardstick.unit}.words();
  Table table{{{"", "name", "runs", "time" + each, "energy" + each, "over the best", ""}},
              "rlrrrrl"};
  for (const Placing& placing : ranking.placings) {
    std::vector<std::string> notes;
    if (table.rows.size() == ranking.best + 1)
      notes.emplace_back("least energy");
    else if (placing.is_trade_off)
      notes.emplace_back("trade-off");
    if (placing.is_tied()) notes.emplace_back("within chance");
    if (!placing.resolved) notes.emplace_back("unresolved");
    table.rows.push_back(
        {std::to_string(table.rows.size()), placing.name, std::to_string(placing.energy.count),
         spread_text(placing.time, Metric::Kind::time, style),
         spread_text(placing.energy, Metric::Kind::energy, style, !ranking.measured),
         placing.change ? percent_text(placing.change->value) : "", join(notes, ", ")});
  }
  return table;
}

std::string ranking_chart(const Ranking& ranking, const Style& style) {
  constexpr std::size_t height = 9;
  constexpr std::size_t width = 56;
  const std::vector<Placing>& placings = ranking.placings;
  const auto [cheapest, costliest] = std::ranges::minmax(placings, {}, energy_of);
  const auto [fastest, slowest] = std::ranges::minmax(placings, {}, time_of);
  const auto place = [](double value, double low, double high, std::size_t cells) -> std::size_t {
    return high > low ? std::lround((value - low) / (high - low) * static_cast<double>(cells - 1))
                      : 0;
  };
  std::multimap<std::size_t, std::size_t> from_left;
  for (std::size_t i = 0; i < placings.size(); ++i)
    from_left.emplace(place(time_of(placings[i]), time_of(fastest), time_of(slowest), width), i);
  std::vector<std::string> lines(height);
  for (const auto& [column, i] : from_left) {
    std::string& line =
        lines[place(energy_of(placings[i]), energy_of(cheapest), energy_of(costliest), height)];
    line.resize(std::max(line.size(), column), ' ');
    line += placings[i].is_trade_off ? text("[{}]", i + 1) : text(" {} ", i + 1);
  }
  const auto energy = [&](const Placing& placing) {
    return style.energy(Joules{energy_of(placing)}, !ranking.measured);
  };
  const auto time = [&](const Placing& placing) {
    return spread_text(Spread{.mean = time_of(placing)}, Metric::Kind::time, style);
  };
  const std::size_t margin = 2 + std::max(energy(cheapest).size(), energy(costliest).size());
  std::string out;
  for (std::size_t row = height; row-- > 0;) {
    const std::string label = row == 0            ? energy(cheapest)
                              : row == height - 1 ? energy(costliest)
                                                  : "";
    out += text("{:>{}} |{}\n", label, margin, lines[row]);
  }
  return out +
         text("{:{}} +{:-<{}}\n{:{}}  {:<{}}{:>{}}\n", "", margin, "", width + 2, "", margin,
              time(fastest), width / 2, time(slowest), width / 2 + 2) +
         "  Energy against time. [N] is a best trade-off: nothing is both faster and cheaper.\n";
}

Json ranking_json(const Ranking& ranking) {
  Json placings = Json::array();
  for (const Placing& placing : ranking.placings) {
    placings.push_back({{"name", placing.name},
                        {"joules", spread_json(placing.energy)},
                        {"seconds", spread_json(placing.time)},
                        {"over_best", change_json(placing.change)},
                        {"trade_off", placing.is_trade_off},
                        {"resolved", placing.resolved}});
  }
  return {{"best", ranking.placings[ranking.best].name},
          {"region", unless_empty(ranking.yardstick.region)},
          {"with_waits", ranking.yardstick.with_waits},
          {"per", unless_empty(ranking.yardstick.unit)},
          {"commands", std::move(placings)}};
}

}  // namespace joulemark::detail::inline compare_folder

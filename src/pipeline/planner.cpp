#include "pipeline/planner.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline pipeline_folder {
namespace {

using Picks = std::vector<const ClockPoint*>;

Choices choices_from(std::vector<ClockPoint> points, Watts blocking) {
  for (ClockPoint& point : points) point.joules = point.joules - blocking * point.time;
  std::ranges::sort(points, {},
                    [](const ClockPoint& point) { return std::pair(point.time, point.joules); });
  Choices choices;
  for (const ClockPoint& point : points) {
    if (choices.empty() || point.joules < choices.back().joules) choices.push_back(point);
  }
  return choices;
}

std::vector<Nanos> times_of(const Picks& picks) {
  std::vector<Nanos> times;
  for (const ClockPoint* pick : picks) times.push_back(pick->time);
  return times;
}

Joules joules_of(const Picks& picks) {
  Joules sum;
  for (const ClockPoint* pick : picks) sum += pick->joules;
  return sum;
}

/// Slows each operation, in order, as far as the deadline allows and it saves more than `price`.
void use_slack(const OperationGraph& graph, const std::vector<const Choices*>& choices,
               Nanos deadline, Watts price, Picks& picks) {
  std::vector<Nanos> latest_ends(picks.size(), deadline);
  for (std::size_t node = picks.size(); node-- > 0;) {
    for (const int earlier : graph.nodes[node].after)
      latest_ends[earlier] = std::min(latest_ends[earlier], latest_ends[node] - picks[node]->time);
  }
  std::vector<Nanos> ends(picks.size());
  for (std::size_t node = 0; node < picks.size(); ++node) {
    Nanos start{};
    for (const int earlier : graph.nodes[node].after) start = std::max(start, ends[earlier]);
    const ClockPoint*& pick = picks[node];
    for (const ClockPoint* slower = pick;
         slower++ != &choices[node]->back() && start + slower->time <= latest_ends[node];) {
      if (pick->joules - slower->joules > price * (slower->time - pick->time)) pick = slower;
    }
    ends[node] = start + pick->time;
  }
}

/// It goes first to those that save the most for it. With more `steps`, they are ranked more
/// finely.
void hand_out_slack(const OperationGraph& graph, const std::vector<const Choices*>& choices,
                    Nanos deadline, int steps, Picks& picks) {
  constexpr double highest_price = 3e4;
  for (int step = steps; step >= 0; --step)
    use_slack(graph, choices, deadline, {std::pow(highest_price, 1.0 * step / steps) - 1}, picks);
}

/// Each operation gets the slowest clock within its time, and then what slack that leaves. Noise
/// makes some clocks poor bargains, so for a bounded while, some operations give time back to see
/// whether others can use it better.
Picks rounded(const OperationGraph& graph, const std::vector<const Choices*>& choices,
              const std::vector<Nanos>& times, Nanos deadline) {
  Picks best;
  for (std::size_t node = 0; node < times.size(); ++node)
    best.push_back(
        &*std::prev(std::ranges::upper_bound(*choices[node], times[node], {}, &ClockPoint::time)));
  hand_out_slack(graph, choices, deadline, 80, best);
  std::minstd_rand chance(1);
  for (std::size_t round = 0; round < std::min<std::size_t>(60'000 / best.size(), 300); ++round) {
    Picks picks = best;
    for (std::size_t node = 0; node < picks.size(); ++node) {
      if (chance() % 4 == 0)
        picks[node] -=
            std::min<std::ptrdiff_t>(1 + chance() % 3, picks[node] - choices[node]->data());
    }
    hand_out_slack(graph, choices, deadline, 12, picks);
    if (joules_of(picks) < joules_of(best)) best = std::move(picks);
  }
  return best;
}

Joules bound_at(const std::vector<FrontierPoint>& frontier, Nanos deadline) {
  const auto later = std::ranges::upper_bound(frontier, deadline, {}, &FrontierPoint::time);
  const FrontierPoint& earlier = *std::prev(later);
  if (later == frontier.end()) return earlier.joules;
  return earlier.joules + (later->joules - earlier.joules) *
                              (Seconds(deadline - earlier.time) / (later->time - earlier.time));
}

}  // namespace

PipelinePlan plan_pipeline(const PipelineProfile& profile, const Schedule& schedule, Watts blocking,
                           std::optional<Nanos> deadline) {
  const OperationGraph graph(schedule, static_cast<int>(profile.size()));
  std::vector<std::array<Choices, 2>> useful;
  for (const auto& [forward, backward] : profile)
    useful.push_back({choices_from(forward, blocking), choices_from(backward, blocking)});
  std::vector<const Choices*> choices;
  Picks fastest;
  Picks highest;
  for (const OperationGraph::Node& node : graph.nodes) {
    const auto kind = static_cast<std::size_t>(node.operation.instruction);
    choices.push_back(&useful[node.operation.stage].at(kind));
    fastest.push_back(&choices.back()->front());
    highest.push_back(&*std::ranges::max_element(profile[node.operation.stage].at(kind), {},
                                                 &ClockPoint::megahertz));
  }

  PipelinePlan plan{.gpus = graph.gpus, .full_clocks_time = graph.length(times_of(highest))};
  plan.deadline = deadline.value_or(plan.full_clocks_time);
  if (const Nanos least = graph.length(times_of(fastest)); plan.deadline < least) {
    throw Error(text("no plan ends within {} s", seconds(plan.deadline)),
                text("The least possible time is {:.6f} s",
                     seconds(std::chrono::ceil<std::chrono::microseconds>(least))));
  }
  const Watts waiting = blocking * graph.gpus;
  Joules above_waiting;
  for (const ClockPoint* point : highest) above_waiting += point->joules - blocking * point->time;
  plan.full_clocks_joules =
      above_waiting + waiting * std::max(plan.deadline, plan.full_clocks_time);

  const Relaxation relaxation = relax(graph, choices, plan.deadline);
  plan.bound = bound_at(relaxation.frontier, plan.deadline) + waiting * plan.deadline;
  for (const auto& [time, joules] : relaxation.frontier) {
    if (!plan.frontier.empty() && joules + waiting * time >= plan.frontier.back().joules) break;
    plan.frontier.push_back({time, joules + waiting * time});
  }
  const Picks picks = rounded(graph, choices, relaxation.times, plan.deadline);
  plan.time = graph.length(times_of(picks));
  plan.joules = joules_of(picks) + waiting * plan.deadline;
  const std::vector<Nanos> starts = graph.starts(times_of(picks));
  for (std::size_t node = 0; node < picks.size(); ++node)
    plan.operations.push_back({graph.nodes[node].operation, graph.nodes[node].gpu,
                               picks[node]->megahertz, starts[node], picks[node]->time});
  std::ranges::stable_sort(plan.operations, {}, &PlannedOperation::gpu);
  return plan;
}

}  // namespace joulemark::detail::inline pipeline_folder

#include "pipeline_tuning/governor.h"

#include <cmath>
#include <utility>

#include "base/quantile.h"

namespace joulemark::detail::inline pipeline_tuning_folder {
namespace {

/// Differences below this part of a time are taken for noise.
constexpr double step_tolerance = 0.03;
constexpr std::size_t fewest_baseline_steps = 3;
constexpr std::size_t fewest_checked_steps = 5;
/// A straggler could leave unnoticed, so no plan is held for longer without a new baseline.
constexpr int most_held_rounds = 300;

WholeStep usual_step(const std::vector<WholeStep>& steps) {
  const auto usual = [&](auto figure_of) {
    std::vector<decltype(figure_of(steps.front()))> figures;
    for (const WholeStep& step : steps) figures.push_back(figure_of(step));
    return median(std::move(figures));
  };
  WholeStep result = steps.front();
  result.length = usual([](const WholeStep& step) { return step.length; });
  for (std::size_t replica = 0; replica < result.replicas.size(); ++replica) {
    auto& [start, scales] = result.replicas[replica];
    start = usual([&](const WholeStep& step) { return step.replicas[replica].start; });
    for (std::size_t part = 0; part < scales.size(); ++part)
      scales[part] =
          usual([&](const WholeStep& step) { return step.replicas[replica].scales[part]; });
  }
  return result;
}

/// So that replicas that are alike get one plan.
WholeStep without_noise(WholeStep step) {
  for (auto& [start, scales] : step.replicas) {
    if (start < step_tolerance * step.length) start = 0ns;
    for (double& scale : scales) {
      if (std::abs(scale - 1) < step_tolerance) scale = 1;
    }
  }
  return step;
}

}  // namespace

Governor::Governor(OperationGraph graph, std::vector<Nanos> times)
    : graph_(std::move(graph)), times_(std::move(times)) {}

void Governor::enter(State state) {
  state_ = state;
  ++turn_;
  rounds_ = 0;
  recent_.clear();
}

void Governor::observe(const std::vector<WholeStep>& steps) {
  if (state_ == State::planning || steps.empty()) return;
  const std::size_t fewest =
      state_ == State::holding ? fewest_checked_steps : fewest_baseline_steps;
  ++rounds_;
  recent_.insert(recent_.end(), steps.begin(), steps.end());
  if (recent_.size() < fewest) return;
  recent_.erase(recent_.begin(),
                recent_.end() - static_cast<std::ptrdiff_t>(std::max(fewest, steps.size())));
  if (state_ == State::holding) {
    check_plan(usual_step(recent_));
  } else {
    take_baseline(usual_step(recent_));
  }
}

void Governor::check_plan(const WholeStep& usual) {
  overrun_ = Seconds(usual.length) / planned_length_;
  if (overrun_ > 1 + step_tolerance) {
    surprise_ = Surprise::slower;
  } else if (minds_easing_ && has_eased(usual)) {
    surprise_ = Surprise::easier;
  } else if (rounds_ >= most_held_rounds) {
    strikes_ = 0;
  } else {
    return;
  }
  enter(State::baseline);
}

/// A straggler that recovers does not show in the step's time, which the plan keeps long.
bool Governor::has_eased(const WholeStep& usual) const {
  for (std::size_t replica = 0; replica < usual.replicas.size(); ++replica) {
    const auto& [start, scales] = usual.replicas[replica];
    const WholeStep::Replica& before = baseline_.replicas[replica];
    if (start < before.start - step_tolerance * baseline_.length) return true;
    for (std::size_t part = 0; part < scales.size(); ++part) {
      // One that was not slow gets more leeway, as a change of clock that comes late speeds it up.
      const double was = before.scales[part];
      if (scales[part] < std::max(0.85 * was, was > 1 ? (1 + was) / 2 : 0)) return true;
    }
  }
  return false;
}

void Governor::take_baseline(const WholeStep& usual) {
  const Surprise surprise = std::exchange(surprise_, Surprise::none);
  minds_easing_ = surprise != Surprise::easier || has_eased(usual);
  if (surprise == Surprise::slower && usual.length <= (1 + step_tolerance) * baseline_.length) {
    // The first time may have been a neighbor's doing.
    ++strikes_;
    if (strikes_ > 1) rest_ = 1 << std::min(2 * strikes_ + 1, 20);
  }
  baseline_ = without_noise(usual);
  if (rest_ > 0) --rest_;
  if (rest_ == 0) request_plans();
}

void Governor::tell(const Straggler& straggler) {
  const bool grows = straggler.slowdown > straggler_.slowdown;
  if (straggler.slowdown == straggler_.slowdown && straggler.replica == straggler_.replica) return;
  straggler_ = straggler;
  if (state_ == State::baseline) return;
  if (grows) {
    request_plans();
  } else {
    enter(State::baseline);  // The last one may have been taken while it straggled.
  }
}

Nanos Governor::length_at_highest(const std::vector<double>& scales) const {
  std::vector<Nanos> times;
  for (const OperationGraph::Node& node : graph_.nodes) {
    const int part = node.operation.part();
    times.push_back(std::max(nanos(Seconds(times_[part]) * scales[part]), 1ns));
  }
  return graph_.length(times);
}

// Replicas wait for each other to exchange gradients, so all end together. Only the model tells
// when each could have ended.
void Governor::request_plans() {
  std::vector<Nanos> lengths;
  Nanos latest{};
  for (const auto& [start, scales] : baseline_.replicas)
    latest = std::max(latest, start + lengths.emplace_back(length_at_highest(scales)));
  const Nanos end =
      std::max(latest, nanos(Seconds(std::ranges::min(lengths)) * straggler_.slowdown));
  planned_length_ = baseline_.length + (end - latest);
  requests_.assign(lengths.size(), std::nullopt);
  for (std::size_t replica = 0; replica < lengths.size(); ++replica) {
    if (straggler_.slowdown > 1 && replica == straggler_.replica) continue;
    const auto& [start, scales] = baseline_.replicas[replica];
    const Nanos deadline = std::max(end - start, lengths[replica]);
    requests_[replica] = {scales, deadline, lengths.size() > 1 && deadline > lengths[replica]};
  }
  enter(State::planning);
}

}  // namespace joulemark::detail::inline pipeline_tuning_folder

#pragma once

#include <deque>
#include <functional>
#include <map>
#include <random>

#include "base/text.h"
#include "model/request.h"
#include "support.h"

namespace joulemark::detail {

struct StepCost {
  double seconds = 0;
  double joules = 0;
};
/// Of a step with so many tokens, which attend to so many more, at a clock.
using StepCosts = std::function<StepCost(double tokens, double context, int megahertz)>;

inline StepCost made_up_step(double tokens, double context, int megahertz) {
  const double part = megahertz / 1410.0;
  const double memory = (0.019 + 8e-8 * context) * (0.8 + 0.2 / part);
  const double length = std::hypot(memory, 1.3e-4 * tokens * (0.4 + 0.6 / part));
  return {length, length * (140 + 140 * std::pow(part, 4))};
}

/// By GPU, model and parallelism. Empty without the recordings.
inline std::map<std::string, StepCosts> measured_step_costs() {
  using Table =
      std::map<int, std::map<double, std::map<double, StepCost>>>;  // Clock, context, tokens.
  const Path data = environment("JOULEMARK_TEST_DATA").value_or("../shared/data");
  std::map<std::string, Table> tables;
  for (const std::string& line :
       split(read_file(data / "clocks/inference-steps.csv", 1U << 20U).value_or(""), '\n')) {
    const std::vector<std::string> cells = split(line, ',');
    if (cells.size() != 9 || !parse_number(cells.back())) continue;
    tables[join({cells.begin(), cells.begin() + 4}, " ")][std::stoi(cells[6])][std::stod(cells[5])]
          [std::stod(cells[4])] = {std::stod(cells[7]), std::stod(cells[8])};
  }
  const auto between = [](StepCost a, StepCost b, double part) {
    return StepCost{std::lerp(a.seconds, b.seconds, part), std::lerp(a.joules, b.joules, part)};
  };
  const auto by_tokens = [=](const std::map<double, StepCost>& curve, double tokens) {
    const auto above = std::prev(curve.end())->first <= tokens
                           ? std::prev(curve.end())
                           : curve.upper_bound(std::max(tokens, 1.0));
    const auto below = std::prev(above);
    return between(below->second, above->second,
                   (tokens - below->first) / (above->first - below->first));
  };
  std::map<std::string, StepCosts> all;
  for (const auto& entry : tables) {
    all[entry.first] = [=, table = entry.second](double tokens, double context, int megahertz) {
      const auto& contexts = table.lower_bound(megahertz)->second;
      const auto& [least, few] = *contexts.begin();
      const auto& [most, many] = *contexts.rbegin();
      // Only small steps were measured with both contexts.
      const double small = std::min(tokens, few.rbegin()->first);
      const StepCost whole = by_tokens(many, tokens);
      const StepCost base = by_tokens(many, small);
      const StepCost moved =
          between(by_tokens(few, small), base, (context - least) / (most - least));
      return StepCost{whole.seconds + moved.seconds - base.seconds,
                      whole.joules + moved.joules - base.joules};
    };
  }
  return all;
}

/// Poisson arrivals at `rate` per second, which is `burst` times that for a quarter of the time.
inline std::vector<ServedRequest> arrivals(unsigned seed, double length, double rate,
                                           double burst = 4) {
  std::mt19937 random(seed);
  std::lognormal_distribution<double> input(6.2, 0.7);
  std::lognormal_distribution<double> output(4.6, 0.7);
  std::exponential_distribution<double> wait;
  std::vector<ServedRequest> requests;
  bool bursting = true;
  double time = 5;
  double until = 0;
  while (time < length) {
    if (time > until) {
      bursting = !bursting;
      until = time + wait(random) * (bursting ? 8 : 24);
    }
    requests.push_back(
        {.key = requests.size(),
         .start = nanos(Seconds(time)),
         .tokens = {std::lround(1 + input(random)), std::lround(2 + output(random))}});
    time += wait(random) / (bursting ? burst * rate : rate);
  }
  return requests;
}

/// Continuous batching with chunked prefill, on a GPU that idles at 60 W.
struct SimulatedServer {
  static constexpr double idle_watts = 60;

  StepCosts costs = made_up_step;
  double room = 512;  ///< The most requests in a batch.
  std::function<int()> megahertz = [] { return 1410; };
  /// Lets so many seconds pass at that power.
  std::function<void(double watts, double length)> run;
  /// At a request's arrival, and at each of its tokens.
  std::function<void(const ServedRequest&)> tell = [](const ServedRequest& /*request*/) {};

  double joules = 0;
  /// By request. Each step is shared out by what its members would each add to the others.
  std::vector<double> true_joules;

  /// Fills in the requests' times.
  void serve(std::vector<ServedRequest>& requests) {
    true_joules.assign(requests.size(), 0);
    while (next_ < requests.size() || !batch_.empty()) {
      if (batch_.empty()) pass(requests, idle_watts, seconds(requests[next_].start) - time_ + 1e-6);
      step(requests);
    }
    pass(requests, idle_watts, 5);
  }

 private:
  struct Member {
    ServedRequest* request = nullptr;
    double prompt_left = 0;
    double made = 0;
    double tokens = 0;  ///< In the present step.
    double context = 0;
  };

  void pass(std::vector<ServedRequest>& requests, double watts, double length) {
    const double end = time_ + length;
    joules += watts * length;
    for (; next_ < requests.size() && seconds(requests[next_].start) <= end; ++next_) {
      ServedRequest& request = requests[next_];
      run(watts, seconds(request.start) - std::exchange(time_, seconds(request.start)));
      batch_.push_back({&request, static_cast<double>(request.tokens.input.value_or(0) -
                                                      request.tokens.cached)});
      tell(request);
    }
    run(watts, end - std::exchange(time_, end));
  }

  void step(std::vector<ServedRequest>& requests) {
    constexpr double most_step_tokens = 512;
    double tokens = 0;
    double context = 0;
    double members = 0;
    for (Member& member : batch_) {
      member.tokens = std::clamp(most_step_tokens - tokens, 0.0, std::max(member.prompt_left, 1.0));
      if (members >= room) member.tokens = 0;
      member.context =
          member.made > 0
              ? static_cast<double>(member.request->tokens.input.value_or(0)) + member.made
              : 0;
      tokens += member.tokens;
      context += member.context;
      members += member.tokens > 0 ? 1 : 0;
    }
    const int clock = megahertz();
    const StepCost cost = costs(tokens, context, clock);
    const double fixed = costs(1, 0, clock).joules;
    const double attention = context > 0 ? (cost.joules - costs(tokens, 0, clock).joules) : 0;
    const std::size_t count = batch_.size();
    pass(requests, cost.joules / cost.seconds, cost.seconds);
    for (Member& member : std::span(batch_).first(count)) {
      if (member.tokens == 0) continue;
      ServedRequest& request = *member.request;
      true_joules[request.key] += fixed / members +
                                  attention * member.context / std::max(context, 1.0) +
                                  (cost.joules - fixed - attention) * member.tokens / tokens;
      member.prompt_left -= member.tokens;
      if (member.prompt_left > 0) continue;
      request.end = nanos(Seconds(time_));
      if (++member.made == 1) request.first_token = request.end;
      if (member.made >= static_cast<double>(request.tokens.output.value_or(0)))
        request.state = RequestState::done;
      tell(request);
    }
    std::erase_if(batch_,
                  [](const Member& member) { return member.request->state == RequestState::done; });
  }

  std::vector<Member> batch_;
  std::size_t next_ = 0;
  double time_ = 0;
};

}  // namespace joulemark::detail

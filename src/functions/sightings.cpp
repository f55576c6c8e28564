#include "functions/sightings.h"

#include <algorithm>

#include "base/text.h"

namespace joulemark::detail::inline functions_folder {
namespace {

/// Waiting for the autograd engine or for the driver takes no CPU time, and launches all the same.
constexpr double least_cpus = 1e-3;

std::vector<const ThreadActivity*> possible_launchers(std::span<const ThreadActivity> process,
                                                      const CallTree& tree) {
  std::vector<bool> is_models;
  for (const Function& function : tree.functions)
    is_models.push_back(contains(function.file, "/torch/nn/") ||
                        contains(function.file, "/torch/autograd/") ||
                        contains(function.file, "/torch/optim/"));
  std::vector<bool> in_model(tree.nodes.size());
  for (StackId stack = 1; stack < in_model.size(); ++stack)
    in_model[stack] = in_model[tree.nodes[stack].caller] || is_models[tree.nodes[stack].function];
  // A main thread may only build or import the model, and must not rule out the one that runs it.
  const auto runs_model = [&](const ThreadActivity& thread) {
    const auto is_in_model = [&](const Activity& activity) { return in_model[activity.stack]; };
    return 10 * std::ranges::count_if(thread.activities, is_in_model) >
           std::ssize(thread.activities);
  };
  const bool any_does = std::ranges::any_of(process, runs_model);
  std::vector<const ThreadActivity*> threads;
  for (const ThreadActivity& thread : process) {
    if (!thread.stands_in && (!any_does || runs_model(thread))) threads.push_back(&thread);
  }
  return threads;
}

/// The CPU time of some activities together, between any two of their ends.
class CpuSum {
 public:
  void add(const Activity& activity, double cpus) {
    steps_.push_back({activity.start, cpus});
    steps_.push_back({activity.end, -cpus});
  }
  /// Between the last `add` and the first `during`.
  void sum_up() {
    std::ranges::sort(steps_, {}, &Step::time);
    for (std::size_t index = 1; index < steps_.size(); ++index) {
      const Step& before = steps_[index - 1];
      steps_[index].cpus += before.cpus;
      steps_[index].seconds =
          before.seconds + before.cpus * seconds(steps_[index].time - before.time);
    }
  }
  [[nodiscard]] double during(const Stay& stay) const {
    return until(stay.end) - until(stay.start);
  }

 private:
  struct Step {
    Nanos time{};
    double cpus = 0;
    double seconds = 0;
  };
  [[nodiscard]] double until(Nanos time) const {
    return std::ranges::lower_bound(steps_, time, {}, &Step::time)->seconds;
  }

  std::vector<Step> steps_;
};

}  // namespace

std::vector<Sighting> sightings_of(std::span<const ThreadActivity> process, const CallTree& tree) {
  std::vector<Sighting> sightings;
  CpuSum all;
  for (const ThreadActivity* thread : possible_launchers(process, tree)) {
    const std::size_t first = sightings.size();
    for (const Activity& activity : thread->activities) {
      if (activity.parked) continue;
      if (sightings.size() == first || sightings.back().stay.end != activity.start ||
          sightings.back().stay.stack != activity.stack)
        sightings.push_back({.stay = static_cast<const Stay&>(activity), .share = 0});
      const double cpus = std::max<double>(activity.cpus, least_cpus);
      all.add(activity, cpus);
      sightings.back().stay.end = activity.end;
      sightings.back().share += cpus * seconds(activity.end - activity.start);
    }
  }
  all.sum_up();
  for (Sighting& seen : sightings) {
    seen.share /= std::max(all.during(seen.stay), seen.share);
    // Its first sample came a blur after its start. The next stack's came as much after its end,
    // and that stack has rarely been there for more than three blurs by then.
    const Nanos blur = nanos(Seconds(seen.stay.blur));
    seen.from = seen.stay.start + blur;
    seen.until = std::max(seen.from + 10us, seen.stay.end - 2 * blur);
  }
  std::ranges::sort(sightings, {}, [](const Sighting& seen) { return seen.stay.start; });
  return sightings;
}

}  // namespace joulemark::detail::inline functions_folder

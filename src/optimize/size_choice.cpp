#include "optimize/size_choice.h"

#include <random>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline optimize_folder {
namespace {

using optimize::BatchSizeOptions;

constexpr std::size_t most_sizes = 128;
constexpr int longest_window = 1000;
constexpr double unlimited = std::numeric_limits<double>::infinity();

Objective objective_of(const BatchSizeOptions& options) {
  return Objective::of(optimize::Cost{options.eta}, options.max_watts);
}

std::size_t place_of(const BatchSizeOptions& options, int size) {
  return std::ranges::lower_bound(options.sizes, size) - options.sizes.begin();
}

/// How many of the sizes fit in memory; at least one. Memory may have been short for a while only,
/// so a failure is forgotten after 16 results, and after twice as many each time it recurs.
std::size_t fitting_sizes(const BatchSizeOptions& options, const TrialResults& results) {
  std::vector<int> failures(options.sizes.size());
  std::vector<std::size_t> until(options.sizes.size());
  for (std::size_t index = 0; index < results.size(); ++index) {
    const auto& [trial, result] = results[index];
    const std::size_t place = place_of(options, trial.batch_size);
    if (result.out_of_memory) {
      until[place] = index + (std::size_t{16} << std::min(failures[place]++, 10));
    } else if (result.epochs > 0) {
      std::fill_n(failures.begin(), place + 1, 0);
      std::fill_n(until.begin(), place + 1, 0);
    }
  }
  const auto first = std::ranges::find_if(
      until, [&](std::size_t end) { return end > 0 && end >= results.size(); });
  return std::max<std::size_t>(first - until.begin(), 1);
}

/// Among the first `count` sizes.
std::optional<std::size_t> leader_of(const SizeModel& model, std::size_t count,
                                     bool must_have_reached) {
  std::optional<std::size_t> leader;
  for (std::size_t size = 0; size < count; ++size) {
    if (!(must_have_reached ? model.has_reached(size) : model.was_tried(size))) continue;
    if (!leader || model.estimate(size).mean < model.estimate(*leader).mean) leader = size;
  }
  return leader;
}

/// By how many standard deviations a size may seem worse, and still be worth a run. It is where the
/// expected loss of the run equals the expected gain in those that remain.
double optimism_for(double remaining) {
  double low = 0;
  double high = 5;
  for (int round = 0; round < 20; ++round) {
    const double z = (low + high) / 2;
    (remaining * (normal_density(z) - z * normal_below(-z)) > z ? low : high) = z;
  }
  return low;
}

/// A job that outlives its expected runs will probably go on for a while.
double remaining_runs(const BatchSizeOptions& options, const StudyState& state) {
  const auto left =
      static_cast<double>(options.expected_runs - state.reached - 1 - std::ssize(state.running));
  return std::min<double>(std::max(left, -left / 2), options.window);
}

/// Far from all that was tried, the model is only a guess.
bool is_within_reach(const BatchSizeOptions& options, const SizeModel& model, std::size_t size,
                     std::size_t leader) {
  const double doublings = std::abs(std::log2(1.0 * options.sizes[size] / options.sizes[leader]));
  const bool clearly_better = model.estimate(size).mean < model.estimate(leader).mean - 0.2;
  return doublings < (clearly_better ? 2.01 : 1.01) || model.was_tried(size) ||
         (size > 0 && model.was_tried(size - 1)) ||
         (size + 1 < options.sizes.size() && model.was_tried(size + 1));
}

/// Each miss in a row raises the bound, because the job itself may have grown.
double cost_bound(const SizeModel::Estimate& best, const TrialResults& results) {
  double bound = std::exp(best.mean) * std::max(2.0, std::exp(3 * std::sqrt(best.noise)));
  for (auto result = results.rbegin(); result != results.rend() && !result->second.reached;
       ++result)
    bound *= result->second.out_of_memory || result->second.epochs == 0 ? 1 : 1.5;
  return std::max(bound, 1e-9);
}

}  // namespace

BatchSizeOptions checked(BatchSizeOptions options) {
  std::vector<int>& sizes = options.sizes;
  if (sizes.empty() || sizes.size() > most_sizes)
    throw UsageError(text("there are {} sizes", sizes.size()),
                     text("Give from 1 to {}", most_sizes));
  std::ranges::sort(sizes);
  sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  positive(sizes.front(), "a size");
  if (!std::ranges::binary_search(sizes, options.default_size))
    throw UsageError(text("the default, {}, is not one of the sizes", options.default_size),
                     "Add it to them");
  positive(options.expected_runs, "expected_runs");
  check_count(options.window, "window", 3, longest_window);
  objective_of(options);
  return options;
}

void check(const optimize::TrialResult& result) {
  for (const auto& [value, name] :
       {std::pair(result.joules.value, "joules"), std::pair(result.seconds.count(), "seconds"),
        std::pair(1.0 * result.epochs, "epochs")}) {
    if (std::isnan(value) || value < 0 || value > 1e18)
      throw UsageError(text("{} is {}", name, value), "Give a number from 0 to 1e18");
  }
  if (!result.out_of_memory && result.epochs > 0 && result.joules <= Joules{} &&
      result.seconds <= Seconds{})
    throw UsageError("the epochs took neither joules nor seconds", "Give both");
  if (result.reached && (result.out_of_memory || result.epochs == 0))
    throw UsageError("the target was reached without an epoch, or without enough memory",
                     "Count a part of an epoch as one");
}

optimize::Trial next_trial(const BatchSizeOptions& options, const StudyState& state,
                           std::int64_t id) {
  const std::size_t count = fitting_sizes(options, state.results);
  SizeModel model(options.sizes, state.results, objective_of(options));
  const auto best = leader_of(model, count, true);
  const auto leader = best ? best : leader_of(model, count, false);
  if (!leader) {
    std::size_t size = std::min(place_of(options, options.default_size), count - 1);
    while (size > 0 && model.seems_fatal(size)) --size;
    return {id, options.sizes[size], unlimited};
  }
  const double bound = best ? cost_bound(model.estimate(*best), state.results) : unlimited;
  std::vector<int> running(options.sizes.size());
  for (const int size : state.running) {
    if (const std::size_t place = place_of(options, size); ++running[place] <= 8)
      model.expect(place);
  }

  const double optimism = optimism_for(remaining_runs(options, state));
  std::minstd_rand chance(static_cast<std::uint32_t>(options.seed * 1'000'003 + id));
  chance.discard(3);
  std::pair choice(unlimited, *leader);
  for (std::size_t size = 0; size < count; ++size) {
    if (!is_within_reach(options, model, size, *leader)) continue;
    const SizeModel::Estimate estimate = model.estimate(size);
    const double tie_break = 1e-3 * static_cast<double>(chance()) / std::minstd_rand::max();
    choice = std::min(choice, {estimate.mean + estimate.variance / 2 -
                                   optimism * std::sqrt(estimate.variance) + tie_break,
                               size});
  }
  return {id, options.sizes[choice.second], bound};
}

std::optional<int> best_size(const BatchSizeOptions& options, const TrialResults& results) {
  const auto best = leader_of(SizeModel(options.sizes, results, objective_of(options)),
                              fitting_sizes(options, results), true);
  return best ? std::optional(options.sizes[*best]) : std::nullopt;
}

}  // namespace joulemark::detail::inline optimize_folder

#include "functions/function_energy.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "functions/launching.h"
#include "functions/stack_fit.h"
#include "regions/device_lists.h"
#include "regions/resolution.h"

namespace joulemark::detail::inline functions_folder {
namespace {

/// How far the power of one function is taken to lie from that of others that the sensor cannot
/// tell from it.
constexpr double power_spread = 0.3;

struct FunctionDoubt {
  double variance = 0;       ///< Of its joules, from the sensors.
  double time_variance = 0;  ///< Of its seconds, from sampling.
  double joules_by_time = 0;
  double blur = 0;             ///< Summed over its calls.
  double launched_joules = 0;  ///< Those that beacons gave it.
};

/// What one device's fit leaves in doubt about some stacks. The total of `all` stacks is known, so
/// they are as sure as the others are.
class FitDoubt {
 public:
  /// They have this `part` of a group's `joules`.
  void add(const StackFit& fit, StackId group, double joules, double part) {
    const double of_group = std::pow(joules * fit.relative_error[group], 2);
    inside_ += of_group * part * part;
    not_outside_ += of_group * part * (2 - part);
    const std::vector<double>& mixing = fit.mixing.at(group);
    mixed_.resize(mixing.size());
    for (std::size_t other = 0; other < mixed_.size(); ++other)
      mixed_[other] += part * joules * mixing[other];
  }

  [[nodiscard]] double variance(const FitDoubt& all) const {
    return std::clamp(all.inside_ - not_outside_, 0.0, inside_);
  }

  /// Those that have the power of other groups.
  [[nodiscard]] double mixed_joules(const FitDoubt& all) const {
    double inside = 0;
    double outside = 0;
    for (std::size_t other = 0; other < mixed_.size(); ++other) {
      inside += std::pow(mixed_[other], 2);
      outside += std::pow(all.mixed_[other] - mixed_[other], 2);
    }
    return std::sqrt(std::min(inside, outside));
  }

 private:
  double inside_ = 0;
  double not_outside_ = 0;
  std::vector<double> mixed_;
};

class FunctionSplit {
 public:
  FunctionSplit(Analysis& analysis, std::optional<Nanos> sensor_window)
      : analysis_(analysis),
        tree_(analysis.call_tree),
        energies_(analysis.stack_energies),
        sensor_window_(sensor_window) {}

  /// For runs that share a clock.
  void add(const std::vector<std::size_t>& runs) {
    threads_.clear();
    kernels_.clear();
    queues_.clear();
    for (const std::size_t run : runs) read(analysis_.placements[run]);
    if (threads_.empty()) return;
    energies_.resize(tree_.nodes.size());
    doubts_.resize(tree_.functions.size());
    seen_in_.resize(tree_.functions.size());
    // Brief threads are seen for less than they live, but they lived for as long as they ran.
    std::map<StackId, Seconds> running;
    for (const ThreadActivity& thread : threads_) count_time(thread, running);
    for (const auto& [stack, time] : running)
      energies_[stack].seconds = std::max(energies_[stack].seconds, time);
    std::vector<std::string> ordinals;
    for (const auto& entry : kernels_) ordinals.push_back(entry.first);
    const DeviceLists lists(analysis_, runs, ordinals);
    for (const std::size_t run : runs) {
      const RunPlacement& placement = analysis_.placements[run];
      for (std::size_t device = 0; device < placement.devices.size(); ++device) {
        const Contribution& part = placement.devices[device];
        const DeviceReport& report = analysis_.report.devices[part.index];
        if (!part.basis || !report.in_total) continue;
        const DeviceInfo& info = placement.run->header().devices[device];
        const bool is_gpu = kind_of(info.id) == "gpu";
        book(is_gpu
                 ? fit_gpu(placement, device, lists)
                 : StackFit(placement, device, claims_on_cpu(info.id), callers(), sensor_window_),
             report.method == Method::estimate);
      }
    }
  }

  void describe() {
    Report& report = analysis_.report;
    if (energies_.empty() || !report.joules) return;
    std::vector<FunctionReport> functions;
    for (const Function& function : tree_.functions)
      functions.push_back({function.name, function.file, function.line});
    Joules inside;
    for (StackId stack = 1; stack < energies_.size(); ++stack) {
      const StackEnergy& energy = energies_[stack];
      functions[tree_.nodes[stack].function].self_joules += energy.measured + energy.estimated;
      inside += energy.measured + energy.estimated;
      if (energy.seconds <= 0s && energy.measured + energy.estimated <= Joules{}) continue;
      for_each_function(stack, [&](std::uint32_t id) {
        functions[id].measured_joules += energy.measured;
        functions[id].estimated_joules += energy.estimated;
        functions[id].seconds += energy.seconds;
      });
    }
    for (std::size_t id = 0; id < functions.size(); ++id) judge(functions[id], doubts_[id]);
    std::erase_if(functions, [](const FunctionReport& function) { return function.seconds <= 0s; });
    std::ranges::stable_sort(functions, std::greater{}, &FunctionReport::joules);
    report.functions = std::move(functions);
    report.outside_functions_joules = std::max(*report.joules - inside, Joules{});
    if (!saw_enough(report)) {
      for (FunctionReport& function : report.functions) function.resolved = false;
    }
  }

 private:
  /// Warns if it is stacks that are lacking.
  static bool saw_enough(Report& report) {
    constexpr double most_unseen = 0.2;
    constexpr double longest_gap = 0.02;
    Joules unseen;
    std::vector<std::string> names;
    for (const FunctionReport& function : report.functions) {
      if (!function.file.empty() || !function.name.starts_with('[')) continue;
      unseen += function.joules;
      names.push_back(printable(function.name));
    }
    const double part = unseen / report.joules.value_or(Joules{});
    if (part > most_unseen &&
        std::ranges::count(report.warnings, "functions-incomplete", &Warning::code) == 0) {
      report.warnings.push_back(
          {"functions-incomplete",
           text(
               "No stacks were seen for {:.0f}% of the energy, which is under {}. They are missed "
               "in processes and threads that live only briefly, at the end of a killed recording, "
               "and in a compiled program's waits unless kernel.perf_event_paranoid is 1 or lower.",
               100 * part, listed(names, 3))});
    }
    const auto has_gap = [&](const DeviceReport& device) {
      return device.in_total && device.gap > longest_gap * report.seconds;
    };
    return !(part > most_unseen) && std::ranges::none_of(report.devices, has_gap) &&
           std::ranges::count(report.warnings, "gpu-unavailable", &Warning::code) == 0;
  }

  void read(const RunPlacement& placement) {
    Stacks stacks = placement.run->read_stacks();
    for (const Warning& warning : stacks.warnings) analysis_.report.warnings.push_back(warning);
    has_cpu_times_ = has_cpu_times_ && stacks.has_cpu_times;
    const std::vector<StackId> ids = tree_.graft(stacks.tree);
    for (auto& [ordinal, kernels] : stacks.kernels) {
      for (Stay& kernel : kernels) kernel.stack = ids[kernel.stack];
      kernels_[ordinal] = std::move(kernels);
    }
    for (SampledProcess& process : stacks.processes) {
      for (auto& entry : process.threads) {
        for (Stay& stay : entry.second.stays) stay.stack = ids[stay.stack];
        for (RunningTime& time : entry.second.running_times) time.stack = ids[time.stack];
      }
      const bool launches_block = process.launches_block;
      Queue queue{std::move(process.queued), threads_.size()};
      for (ThreadActivity& thread :
           activities_of(std::move(process), {placement.run->header().begin, placement.end}, tree_))
        threads_.emplace_back(std::move(thread)).launches_block = launches_block;
      queue.threads = threads_.size() - queue.first_thread;
      if (!queue.work.empty()) queues_.push_back(std::move(queue));
    }
  }

  /// Visits each once, however often it recurs.
  template <class Visit>
  void for_each_function(StackId stack, Visit visit) {
    for (++walks_; stack != 0; stack = tree_.nodes[stack].caller) {
      const std::uint32_t id = tree_.nodes[stack].function;
      if (std::exchange(seen_in_[id], walks_) != walks_) visit(id);
    }
  }

  /// Each time that a function is seen to be entered, both ends of that call are blurred.
  void count_time(const ThreadActivity& thread, std::map<StackId, Seconds>& running) {
    StackId before = 0;
    for (const Activity& activity : thread.activities) {
      const Seconds length = activity.end - activity.start;
      energies_[activity.stack].seconds += thread.stands_in ? 0s : length;
      if (thread.stands_in) running[activity.stack] += length * std::min(activity.cpus, 1.0F);
      StackId entered = activity.stack;
      for (StackId left = std::exchange(before, entered); entered != left;) {
        if (left > entered) {
          left = tree_.nodes[left].caller;
        } else {
          FunctionDoubt& doubt = doubts_[tree_.nodes[entered].function];
          doubt.time_variance += 2 * std::pow(activity.blur, 2);
          doubt.blur += activity.blur;
          entered = tree_.nodes[entered].caller;
        }
      }
    }
  }

  [[nodiscard]] std::vector<StackId> callers() const {
    std::vector<StackId> all;
    for (const CallTree::Node& node : tree_.nodes) all.push_back(node.caller);
    return all;
  }

  Claims claims_on_cpu(const std::string& id) {
    if (has_cpu_times_) return cpu_claims(threads_);
    const Warning guess{"threads-assumed",
                        "A trace does not tell which threads were running. CPU energy goes to "
                        "the functions of the main thread, unless that waits for another."};
    if (std::ranges::count(analysis_.report.warnings, guess) == 0)
      analysis_.report.warnings.push_back(guess);
    return leading_claims(threads_, id);
  }

  StackFit fit_gpu(const RunPlacement& placement, std::size_t device, const DeviceLists& lists) {
    const DeviceInfo& info = placement.run->header().devices[device];
    Claims claims = kernels_.empty() ? leading_claims(threads_, info.id) : Claims();
    const bool is_exact =
        !kernels_.empty() || (info.backend == "nvml" && launches_block(threads_, info.id, claims));
    std::size_t list = 0;
    for (const auto& entry : kernels_) {
      if (lists.counted.at(placement.devices[device].index)[list++])
        add_kernel_claims(entry.second, claims);
    }
    Launching launching(tree_.nodes.size());
    for (const Queue& queue : queues_) {
      if (const auto work = queue.work.find(info.id); work != queue.work.end() && !is_exact)
        launching.add(
            work->second,
            sightings_of(std::span(threads_).subspan(queue.first_thread, queue.threads), tree_));
    }
    std::vector<StackId> with_twins = callers();
    launching.merge_into(claims, with_twins);
    const bool is_used = !claims.empty();
    StackFit fit(placement, device, std::move(claims), with_twins, sensor_window_);
    const LaunchShares shares = launching.settle(fit);
    doubt_launches(shares);
    const double seen = is_exact ? 1 : shares.known_part;
    const std::string rule = seen > 0.8 ? "launching" : seen > 0.1 ? "mixed" : "running";
    // Nobody is charged for a GPU without users, whichever rule holds for the others.
    if (is_used) gpu_rules_.insert(rule);
    analysis_.report.gpu_function = gpu_rules_.empty()       ? rule
                                    : gpu_rules_.size() == 1 ? *gpu_rules_.begin()
                                                             : "mixed";
    return fit;
  }

  void doubt_launches(const LaunchShares& shares) {
    std::map<std::uint32_t, LaunchedEnergy> of_functions;
    for (StackId stack = 1; stack < shares.by_stack.size(); ++stack)
      for_each_function(stack,
                        [&](std::uint32_t id) { of_functions[id] += shares.by_stack[stack]; });
    for (const auto& [id, inside] : of_functions) {
      doubts_[id].variance += std::max(shares.variance_of(inside), 0.0);
      doubts_[id].launched_joules += inside.joules;
    }
  }

  void book(const StackFit& fit, bool estimated) {
    // The twin of a stack, as `Launching` has it, counts for that stack.
    const auto original = [&](StackId stack) {
      return static_cast<StackId>(stack % energies_.size());
    };
    std::map<StackId, std::vector<StackId>> groups;
    for (StackId stack = 1; stack < fit.joules.size(); ++stack) {
      StackEnergy& energy = energies_[original(stack)];
      (estimated ? energy.estimated : energy.measured).value += fit.joules[stack];
      if (fit.joules[stack] > 0) groups[fit.group[stack]].push_back(stack);
    }
    std::map<std::uint32_t, FitDoubt> of_functions;
    FitDoubt of_all;
    for (const auto& [group, stacks] : groups) {
      std::unordered_map<std::uint32_t, double> members;
      double joules = 0;
      for (const StackId stack : stacks) {
        joules += fit.joules[stack];
        for_each_function(original(stack),
                          [&](std::uint32_t id) { members[id] += fit.joules[stack]; });
      }
      of_all.add(fit, group, joules, 1);
      for (const auto& [id, member_joules] : members) {
        const double part = member_joules / joules;
        of_functions[id].add(fit, group, joules, part);
        doubts_[id].variance += std::pow(power_spread * member_joules * (1 - part), 2);
        if (part < 0.5) doubts_[id].joules_by_time += member_joules;
      }
    }
    for (const auto& [id, doubt] : of_functions) {
      const double mixed = doubt.mixed_joules(of_all);
      doubts_[id].variance += doubt.variance(of_all) + std::pow(power_spread * mixed, 2);
      doubts_[id].joules_by_time += mixed;
    }
  }

  static void judge(FunctionReport& function, const FunctionDoubt& doubt) {
    function.joules = function.measured_joules + function.estimated_joules;
    const double watts = function.seconds > 0s ? (function.joules / function.seconds).value : 0;
    // Calls that are too short to be seen whole are too short for beacons as well. They share work
    // with their neighbors by time, which may be far from the truth.
    const double guessed = function.seconds.count() < 2.5 * doubt.blur ? doubt.launched_joules : 0;
    function.error_joules = {
        std::sqrt(doubt.variance + watts * watts * doubt.time_variance + guessed * guessed)};
    function.by_time = 2 * std::max(doubt.joules_by_time, guessed) > function.joules.value;
    function.resolved = !function.by_time && function.measured_joules > function.estimated_joules &&
                        Resolution::tolerable(function.error_joules, function.joules);
  }

  /// What beacons tell of one process, and where its threads are in `threads_`.
  struct Queue {
    std::map<std::string, std::vector<QueuedWork>> work;
    std::size_t first_thread = 0;
    std::size_t threads = 0;
  };

  Analysis& analysis_;
  CallTree& tree_;
  std::vector<StackEnergy>& energies_;
  std::optional<Nanos> sensor_window_;
  std::vector<ThreadActivity> threads_;  ///< These three are of the runs that are being added.
  std::map<std::string, std::vector<Stay>> kernels_;
  std::vector<Queue> queues_;
  std::set<std::string> gpu_rules_;
  std::vector<FunctionDoubt> doubts_;  ///< These two are by function.
  std::vector<std::size_t> seen_in_;
  std::size_t walks_ = 0;
  bool has_cpu_times_ = true;
};

}  // namespace

void split_among_functions(Analysis& analysis, std::optional<Nanos> sensor_window) {
  FunctionSplit split(analysis, sensor_window);
  for (const auto& runs : by_clock(analysis)) split.add(runs);
  split.describe();
}

}  // namespace joulemark::detail::inline functions_folder

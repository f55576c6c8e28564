#include "functions/activity.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "base/text.h"
#include "functions/loads.h"

namespace joulemark::detail::inline functions_folder {
namespace {

constexpr Nanos longest_activity = 250ms;
/// A thread that lives for less than this has few readings of its CPU time, or none.
constexpr Nanos brief_life = 100ms;

/// Whether a stack ends in one of the usual ways to wait for another thread or process. Waiting
/// for a batch of data does not count, because an idle GPU is that wait's cost.
bool is_parked(const CallTree& tree, StackId stack) {
  constexpr std::string_view python_files =
      " threading.py queue.py selectors.py connection.py popen_fork.py subprocess.py thread.py "
      "socket.py synchronize.py ";
  constexpr int frames_of_a_wait = 8;
  const auto file_of = [&](StackId frame) {
    const std::string& file = tree.innermost(frame).file;
    return file.substr(file.rfind('/') + 1);
  };
  // A trace has a frame for each function of C.
  if (tree.innermost(stack).file.empty() && tree.nodes[stack].depth > 1)
    stack = tree.nodes[stack].caller;
  const std::string& name = tree.innermost(stack).name;
  // A thread's own target may be a function of C, which has no frame.
  bool parked = contains(python_files, " " + file_of(stack) + " ") && !name.ends_with("run");
  for (int frame = 0; frame < frames_of_a_wait && stack != 0;
       ++frame, stack = tree.nodes[stack].caller) {
    if (file_of(stack) == "dataloader.py") return false;
    const std::string& caller = tree.innermost(stack).name;
    parked = parked || (contains(caller, "pthread_") &&
                        (contains(caller, "join") || contains(caller, "wait")));
  }
  return parked;
}

class ProcessActivity {
 public:
  ProcessActivity(SampledProcess process, const Extent& time, CallTree& tree)
      : process_(std::move(process)),
        tree_(tree),
        life_{std::max(time.begin, process_.start),
              std::min(time.end, process_.threads[process_.id].end)} {
    find_main_thread();
    for (auto& [id, thread] : process_.threads) {
      std::vector<Activity> activities = cut(id, thread);
      if (activities.empty()) continue;
      const bool is_brief = id > 0 && id != process_.id &&
                            activities.back().end - activities.front().start < brief_life;
      (is_brief ? brief_ : activities_)[id] = std::move(activities);
    }
  }

  std::vector<ThreadActivity> threads() && {
    std::map<Nanos, CpuTime> unclaimed = unclaimed_times();
    std::vector<ThreadActivity> all{
        {.activities = stand_ins_for_brief(unclaimed), .stands_in = true}};
    adopt_helpers(unclaimed);
    for (auto& entry : brief_)
      all.push_back({process_.depth, process_.gpus, false, std::move(entry.second)});
    for (auto& [id, activities] : activities_) {
      find_loads(process_.threads[id], helpers_[id], activities);
      std::vector<Activity>& joined =
          all.emplace_back(ThreadActivity{process_.depth, process_.gpus, id == process_.id})
              .activities;
      for (const Activity& activity : activities) {
        Activity* last = joined.empty() ? nullptr : &joined.back();
        if (last != nullptr && last->end == activity.start && last->stack == activity.stack &&
            last->cpus == activity.cpus && last->parked == activity.parked &&
            last->whole == activity.whole) {
          last->end = activity.end;
        } else {
          joined.push_back(activity);
        }
      }
    }
    return all;
  }

 private:
  /// In a forked child, Python may go on giving its thread the id that it had in the parent.
  void find_main_thread() {
    std::vector<Stay>& main = process_.threads[process_.id].stays;
    for (auto& [id, thread] : process_.threads) {
      if (main.empty() && id > 0 && thread.cpu_times.empty() && thread.end == latest_time)
        main.swap(thread.stays);
    }
  }

  void add(Stay stay, bool parked, bool is_main, std::vector<Activity>& activities) const {
    const Nanos length = stay.end - stay.start;
    if (length <= 0ns) return;
    const std::int64_t parts = std::min<std::int64_t>(length / longest_activity + 1, 10'000);
    for (std::int64_t part = 0; part < parts; ++part) {
      Activity& activity = activities.emplace_back(Activity{stay});
      activity.whole = length;
      activity.start = stay.start + length / parts * part;
      if (part + 1 < parts) activity.end = activity.start + length / parts;
      const Nanos middle = activity.start + (activity.end - activity.start) / 2;
      const auto join = ending_after(process_.joins, middle);
      activity.parked =
          parked || (is_main && join != process_.joins.end() && join->begin <= middle);
    }
  }

  std::vector<Activity> cut(int id, SampledThread& thread) {
    const bool is_main = id == process_.id;
    std::vector<Stay> stays = std::move(thread.stays);
    std::ranges::sort(stays, {}, &Stay::start);
    // A sampler does not tell when a thread ends. One that no reading saw did so at once.
    const bool came_and_went =
        id > 0 && thread.end == latest_time && process_.threads[process_.id].end != latest_time;
    if (came_and_went && !stays.empty()) thread.end = stays.back().start + 5ms;
    std::vector<Activity> activities;
    const Nanos end = std::min(life_.end, thread.end);
    Nanos done = life_.begin;
    const auto fill_until = [&](Nanos time) {
      if (is_main && !process_.name.empty() && time > done)
        add({done, time, program_stack()}, true, is_main, activities);
    };
    for (Stay stay : stays) {
      stay.start = std::max(stay.start, done);
      stay.end = std::min(stay.end, end);
      if (stay.end <= stay.start || stay.stack == 0) continue;
      fill_until(stay.start);
      const auto [parked, is_new] = parked_.try_emplace(stay.stack);
      if (is_new) parked->second = is_parked(tree_, stay.stack);
      add(stay, parked->second, is_main, activities);
      done = stay.end;
    }
    fill_until(end);
    return activities;
  }

  /// By their starts, the CPU times that no lasting thread had a stack for.
  [[nodiscard]] std::map<Nanos, CpuTime> unclaimed_times() const {
    std::map<Nanos, CpuTime> unclaimed;
    for (const auto& [id, thread] : process_.threads) {
      const auto lasting = activities_.find(id);
      for (const CpuTime& time : thread.cpu_times) {
        if (lasting != activities_.end() && activity_in(lasting->second, time) != nullptr) continue;
        CpuTime& sum = unclaimed[time.start];
        sum = {time.start, time.end, sum.seconds + time.seconds};
      }
    }
    return unclaimed;
  }

  /// Visits those that overlap a thread's life.
  template <class Visit>
  static void during(const std::vector<Activity>& life, std::map<Nanos, CpuTime>& times,
                     Visit visit) {
    auto time = times.upper_bound(life.front().start);
    for (time = time == times.begin() ? time : std::prev(time);
         time != times.end() && time->first < life.back().end; ++time) {
      if (const Activity* activity = activity_in(life, time->second))
        visit(time->second, *activity);
    }
  }

  /// Most of a brief thread's life may fall between two samples. So its stacks stand for the whole
  /// of each reading of unclaimed CPU time that they meet, which is then claimed.
  std::vector<Activity> stand_ins_for_brief(std::map<Nanos, CpuTime>& unclaimed) const {
    std::map<Nanos, std::map<StackId, double>> seen;
    for (const auto& entry : brief_) {
      for (const Activity& activity : entry.second) {
        during({activity}, unclaimed, [&](const CpuTime& time, const Activity& /*same*/) {
          if (!activity.parked)
            seen[time.start][activity.stack] +=
                seconds(std::min(activity.end, time.end) - std::max(activity.start, time.start));
        });
      }
    }
    std::vector<Activity> stand_ins;
    for (const auto& [start, stacks] : seen) {
      const CpuTime time = unclaimed.extract(start).mapped();
      const double length = seconds(time.end - time.start);
      double all = 1e-12;
      for (const auto& entry : stacks) all += entry.second;
      Nanos from = start;
      for (const auto& [stack, part] : stacks) {
        const Nanos to = std::min(from + nanos(Seconds(length * part / all)), time.end);
        if (to > from)
          stand_ins.push_back({{from, to, stack, static_cast<float>(length / 4)},
                               static_cast<float>(time.seconds / length),
                               true});
        from = to;
      }
    }
    return stand_ins;
  }

  /// A library's pool of threads has no Python stacks. It works for the busiest thread that has
  /// one. If all of those are parked, it was some thread that was not seen.
  void adopt_helpers(std::map<Nanos, CpuTime>& unclaimed) {
    std::map<Nanos, std::pair<double, int>> busiest;
    for (const auto& [thread, activities] : activities_) {
      const int id = thread;
      const std::vector<CpuTime>& times = process_.threads[id].cpu_times;
      during(activities, unclaimed, [&](const CpuTime& time, const Activity& activity) {
        if (activity.parked) return;
        const auto reading = ending_after(times, time.start);
        const bool was_busy = reading != times.end() && reading->start == time.start;
        // The CPU time of a thread without an id is itself unclaimed.
        const double busy = id < 0 ? time.seconds : was_busy ? reading->seconds : 0;
        auto& best = busiest[time.start];
        best = std::max(best, {busy + (id == process_.id ? 2e-6 : 1e-6), id});
      });
    }
    std::vector<Activity> unseen;
    for (const auto& [start, time] : unclaimed) {
      if (const auto best = busiest.find(start); best != busiest.end()) {
        helpers_[best->second.second].push_back(time);
      } else if (time.seconds > 0 && time.start < time.end &&
                 (unseen.empty() || unseen.back().end <= time.start)) {
        unseen.push_back({{time.start, time.end, program_stack()},
                          static_cast<float>(time.seconds / seconds(time.end - time.start)),
                          true});
      }
    }
    if (!unseen.empty()) brief_[0] = std::move(unseen);
  }

  StackId program_stack() { return tree_.call(0, {"[" + process_.name + "]"}); }

  static const Activity* activity_in(const std::vector<Activity>& activities, const CpuTime& time) {
    const auto found = ending_after(activities, time.start);
    return found != activities.end() && found->start < time.end ? &*found : nullptr;
  }

  SampledProcess process_;
  CallTree& tree_;
  Extent life_;
  std::unordered_map<StackId, bool> parked_;
  std::map<int, std::vector<Activity>> activities_;  ///< These three are by thread.
  std::map<int, std::vector<Activity>> brief_;
  std::map<int, std::vector<CpuTime>> helpers_;
};

}  // namespace

std::vector<ThreadActivity> activities_of(SampledProcess process, const Extent& time,
                                          CallTree& tree) {
  return ProcessActivity(std::move(process), time, tree).threads();
}

}  // namespace joulemark::detail::inline functions_folder

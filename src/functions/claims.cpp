#include "functions/claims.h"

#include <algorithm>
#include <map>

namespace joulemark::detail::inline functions_folder {
namespace {

using Rank = std::int64_t;

/// Lower is likelier: not parked, then in an elder process, then not long asleep, then its main
/// thread, then running. Of two that are long asleep, the one that sleeps for longer may be waiting
/// for the other.
Rank rank_of(const ThreadActivity& thread, const Activity& activity) {
  const Rank asleep = activity.cpus < 0.05 && activity.whole > 1s
                          ? std::min<Rank>(activity.whole / 1ms, INT32_MAX)
                          : 0;
  const Rank within_process = thread.is_main ? 0 : activity.cpus > 0.25 ? 1 : 2;
  return ((activity.parked ? 256 : 0) + Rank{thread.depth}) * (Rank{1} << 34U) + 4 * asleep +
         within_process;
}

std::vector<const ThreadActivity*> users_of(const std::vector<ThreadActivity>& threads,
                                            const std::string& gpu) {
  std::vector<const ThreadActivity*> named;
  std::vector<const ThreadActivity*> of_any;
  std::vector<const ThreadActivity*> all;
  bool driver_tells = false;
  for (const ThreadActivity& thread : threads) {
    if (thread.stands_in) continue;
    driver_tells = driver_tells || thread.gpus.size() > thread.gpus.count(any_gpu);
    if (thread.gpus.contains(gpu)) named.push_back(&thread);
    if (thread.gpus.contains(any_gpu)) of_any.push_back(&thread);
    all.push_back(&thread);
  }
  return driver_tells ? named : of_any.empty() ? all : of_any;
}

/// By rank, the times at which it is the lowest.
std::map<Rank, std::vector<Extent>> leading_times(
    const std::vector<const ThreadActivity*>& threads) {
  struct Change {
    Nanos time;
    Rank rank;
    int count;
  };
  std::vector<Change> changes;
  for (const ThreadActivity* thread : threads) {
    for (const Activity& activity : thread->activities) {
      const Rank rank = rank_of(*thread, activity);
      if (!changes.empty() && changes.back().time == activity.start &&
          changes.back().rank == rank) {
        changes.back().time = activity.end;
      } else {
        changes.push_back({activity.start, rank, 1});
        changes.push_back({activity.end, rank, -1});
      }
    }
  }
  std::ranges::sort(changes, {}, &Change::time);
  std::map<Rank, std::vector<Extent>> leading;
  std::map<Rank, int> present;
  Nanos since{};
  for (const auto& [time, rank, count] : changes) {
    if (time > since && !present.empty()) {
      std::vector<Extent>& times = leading[present.begin()->first];
      if (times.empty() || times.back().end != since) times.push_back({since});
      times.back().end = time;
    }
    since = time;
    present[rank] += count;
    if (present[rank] == 0) present.erase(rank);
  }
  return leading;
}

}  // namespace

Claims cpu_claims(const std::vector<ThreadActivity>& threads) {
  Claims claims;
  for (const ThreadActivity& thread : threads) {
    claims.emplace_back();
    for (const Activity& activity : thread.activities) {
      if (activity.cpus > 1e-4) claims.back().push_back({activity, activity.cpus});
    }
  }
  return claims;
}

Claims leading_claims(const std::vector<ThreadActivity>& threads, const std::string& gpu) {
  const std::vector<const ThreadActivity*> users = users_of(threads, gpu);
  auto leading = leading_times(users);
  Claims claims;
  for (const ThreadActivity* thread : users) {
    claims.emplace_back();
    for (const Activity& activity : thread->activities) {
      const std::vector<Extent>& times = leading[rank_of(*thread, activity)];
      for (auto time = std::ranges::upper_bound(times, activity.start, {}, &Extent::end);
           time != times.end() && time->begin < activity.end; ++time)
        claims.back().push_back(
            {{std::max(activity.start, time->begin), std::min(activity.end, time->end),
              activity.stack, activity.blur}});
    }
  }
  return claims;
}

bool launches_block(const std::vector<ThreadActivity>& threads, const std::string& gpu,
                    const Claims& leading) {
  const std::vector<const ThreadActivity*> users = users_of(threads, gpu);
  Nanos blocking{};
  Nanos others{};
  for (std::size_t user = 0; user < users.size(); ++user) {
    for (const Claim& claim : leading[user])
      (users[user]->launches_block ? blocking : others) += claim.end - claim.start;
  }
  return blocking > 9 * others;  // Shells and brief helpers lead for moments.
}

void add_kernel_claims(const std::vector<Stay>& kernels, Claims& claims) {
  std::multimap<Nanos, std::size_t> lanes;  // When each is free again.
  for (const Stay& kernel : kernels) {
    if (kernel.stack == 0 || kernel.end <= kernel.start) continue;
    const bool has_room = !lanes.empty() && lanes.begin()->first <= kernel.start;
    const std::size_t lane = has_room ? lanes.extract(lanes.begin()).mapped() : claims.size();
    if (!has_room) claims.emplace_back();
    claims[lane].push_back({kernel});
    lanes.emplace(kernel.end, lane);
  }
}

}  // namespace joulemark::detail::inline functions_folder

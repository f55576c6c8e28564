#include "meter/window_sharing.h"

#include <algorithm>
#include <ranges>

namespace joulemark::detail::inline meter_folder {

void WindowSharing::bring_up(Account& account, std::size_t device, Nanos time,
                             const Counter& counter) {
  if (account.open > 0 && time > account.time) {
    // Where there are no readings, the time decides.
    const Joules spent = std::max(counter(device, time) - counter(device, account.time),
                                  Watts{1e-3} * (time - account.time));
    account.sums.whole += spent;
    account.sums.each += spent * (1.0 / account.open);
  }
  account.time = std::max(account.time, time);
}

void WindowSharing::begin(const std::shared_ptr<WindowRecord>& window, const Counter& counter) {
  if (window->cancelled) return;
  Namesakes& namesakes = names_[window->name];
  Member member{window};
  const auto contains = [&](const Member& outer) {
    return outer.window->end.load() >= window->end.load();
  };
  for (const Track& track : {Track{window->thread, window->task}, Track{window->thread, 0}}) {
    const auto found = namesakes.tracks.find(track);
    if (found == namesakes.tracks.end() || member.depth > 0 ||
        (window->task & interleaved_task) != 0)
      continue;
    const auto outer = std::ranges::find_if(found->second.rbegin(), found->second.rend(), contains);
    if (outer != found->second.rend()) member.depth = outer->depth + 1;
  }
  for (const std::size_t device : window->devices) {
    Account& account = namesakes.accounts[{member.depth, device}];
    bring_up(account, device, window->start, counter);
    ++account.open;
    member.at_start.push_back(account.sums);
  }
  namesakes.tracks[{window->thread, window->task}].push_back(std::move(member));
}

void WindowSharing::end(WindowRecord& window, const Counter& counter) {
  const auto named = names_.find(window.name);
  if (named == names_.end()) return;
  Namesakes& namesakes = named->second;
  std::vector<Member>& track = namesakes.tracks[{window.thread, window.task}];
  const auto member =
      std::ranges::find(track, &window, [](const Member& each) { return each.window.get(); });
  if (member != track.end()) {
    std::vector<double> shares;
    for (std::size_t position = 0; position < window.devices.size(); ++position) {
      Account& account = namesakes.accounts[{member->depth, window.devices[position]}];
      bring_up(account, window.devices[position], window.end, counter);
      --account.open;
      const Joules whole = account.sums.whole - member->at_start[position].whole;
      const Joules own = account.sums.each - member->at_start[position].each;
      shares.push_back(whole > Joules{} && own < whole * (1 - 1e-9) ? own / whole : 1);
    }
    if (std::ranges::count(shares, 1.0) < std::ssize(shares)) window.shares = std::move(shares);
    track.erase(member);
  }
  if (track.empty()) namesakes.tracks.erase({window.thread, window.task});
  if (namesakes.tracks.empty()) names_.erase(named);
}

void WindowSharing::advance(Nanos time, const Counter& counter) {
  for (auto& named : names_) {
    for (auto& [key, account] : named.second.accounts) bring_up(account, key.second, time, counter);
  }
}

}  // namespace joulemark::detail::inline meter_folder

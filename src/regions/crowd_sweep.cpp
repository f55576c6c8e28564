#include "regions/crowd_sweep.h"

#include <utility>

namespace joulemark::detail::inline regions_folder {

void CrowdSweep::settle(PathId path, Member& member) {
  const Sums since = std::exchange(member.since, sums_);
  const Nanos time = sums_.time - since.time;
  if (time == 0ns) return;
  Part& part = parts_[path];
  part.joules += sums_.whole - since.whole;
  part.self += (sums_.each - since.each) * member.innermost;
  part.time += time;
  if (part.stretches.empty() || part.stretches.back().end < reached_ - time)
    part.stretches.push_back({reached_ - time});
  part.stretches.back().end = reached_;
}

void CrowdSweep::apply_changes(Nanos until) {
  for (; !changes_.empty() && changes_.front().time <= until; changes_ = changes_.subspan(1)) {
    const Timeline::Change& change = changes_.front();
    Member& member = open_.try_emplace(change.path, Member{0, sums_}).first->second;
    settle(change.path, member);
    innermost_ = innermost_ - member.innermost + change.innermost;
    member.innermost = change.innermost;
    if (change.open == 0) open_.erase(change.path);
  }
}

void CrowdSweep::add(Nanos from, Nanos to, Joules joules) {
  for (Nanos time = from; time < to; time = reached_) {
    apply_changes(time);
    reached_ = changes_.empty() ? to : std::min(to, changes_.front().time);
    const Joules part = joules * (Seconds(reached_ - time) / (to - from));
    sums_.whole += part;
    if (innermost_ > 0) sums_.each += part * (1 / static_cast<double>(innermost_));
    sums_.time += reached_ - time;
  }
}

std::unordered_map<PathId, CrowdSweep::Part> CrowdSweep::take() {
  for (auto& [path, member] : open_) settle(path, member);
  return std::exchange(parts_, {});
}

}  // namespace joulemark::detail::inline regions_folder

#include "regions/call_reservoir.h"

#include <algorithm>
#include <utility>

namespace joulemark::detail::inline regions_folder {

void CallReservoir::offer(const Span& span, PathId path) {
  if (all_) {
    calls_.push_back({span.start, span.end, path, span.devices});
    return;
  }
  if (path >= reservoirs_.size()) reservoirs_.resize(path + 1);
  Reservoir& reservoir = reservoirs_[path];
  reservoir.in_pieces = reservoir.in_pieces || span.resumed;
  if (span.unfinished || span.end == span.start) return;
  const Call call{span.start, span.end, path, span.devices};
  std::vector<Call>& calls = reservoir.calls;
  // A region that comes late still gets a small sample.
  const std::size_t room = kept_ < most_in_all ? most_per_path : most_per_path / 10;
  if (reservoir.offered++ == calls.size() && calls.size() < room && kept_ < 2 * most_in_all) {
    calls.push_back(call);
    ++kept_;
  } else if (const std::uint64_t place = random_() % reservoir.offered; place < calls.size()) {
    calls[place] = call;
  }
}

void CallReservoir::close() {
  for (const Reservoir& reservoir : std::exchange(reservoirs_, {})) {
    if (!reservoir.in_pieces)
      calls_.insert(calls_.end(), reservoir.calls.begin(), reservoir.calls.end());
  }
  std::ranges::sort(calls_, {}, &Call::start);
}

void CallReservoir::for_each_whole(
    const std::function<void(PathId, const CallEnergy&)>& visit) const {
  for (const Call& call : calls_) {
    if (call.booked && !call.partial)
      visit(call.path, {call.start, call.end - call.start, call.measured, call.estimated});
  }
}

CallReservoir::Pass::Pass(CallReservoir& sample, Nanos from, bool estimated,
                          std::vector<bool> counted)
    : sample_(&sample),
      estimated_(estimated),
      counted_(std::move(counted)),
      next_(std::ranges::lower_bound(sample.calls_, from, {}, &Call::start) -
            sample.calls_.begin()) {}

void CallReservoir::Pass::book(Nanos from, Nanos to,
                               const std::function<Joules(Nanos, Nanos)>& joules) {
  const std::vector<Call>& calls = sample_->calls_;
  // Each open call costs time in every stretch.
  constexpr std::size_t most_open = 256;
  std::size_t lasting = open_.size();
  for (; next_ < calls.size() && calls[next_].start < to; ++next_) {
    if (!counted_[calls[next_].devices]) continue;
    const bool crowded = calls[next_].end > to && ++lasting > most_open;
    (crowded ? done_ : open_).push_back({next_});
  }
  for (Part part : std::exchange(open_, {})) {
    const Call& call = calls[part.call];
    const Nanos start = std::max(call.start, from);
    const Nanos end = std::min(call.end, to);
    if (start < end) {
      part.joules += joules(start, end);
      part.covered += end - start;
    }
    (call.end <= to ? done_ : open_).push_back(part);
  }
}

void CallReservoir::Pass::finish(double scale) {
  done_.insert(done_.end(), open_.begin(), open_.end());
  for (const Part& part : done_) {
    Call& call = sample_->calls_[part.call];
    (estimated_ ? call.estimated : call.measured) += part.joules * scale;
    call.booked = true;
    call.partial = call.partial || part.covered < 0.98 * (call.end - call.start);
  }
}

}  // namespace joulemark::detail::inline regions_folder

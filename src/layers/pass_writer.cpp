#include "layers/pass_writer.h"

#include <algorithm>
#include <utility>

namespace joulemark::detail::inline layers_folder {
namespace {

constexpr std::size_t most_waiting = 100'000;
/// A first pass that takes this much longer than the second, and three times as long, is a warm-up.
constexpr Nanos least_warm_up = 500ms;

}  // namespace

PassWriter::PassWriter(std::optional<std::uint64_t> warm_ups) : warm_ups_(warm_ups) {}

const PassWriter::Label* PassWriter::label(const RegionName& name) {
  const std::string text = name.as_mark();
  const bool is_step = name.phase == model_phase || name.phase == "optimizer";
  const auto [entry, added] = labels_.try_emplace(text, Label{text, {}, is_step});
  if (added) entry->second.name = mark::Name::of(entry->second.text);
  return &entry->second;
}

void PassWriter::add(const Move& move) { take(move, false); }

void PassWriter::resolve(const std::vector<std::int64_t>& times) {
  // Marks belong to the thread that writes them, so a region's begin waits for its end.
  std::size_t ready = 0;
  for (auto time = times.begin(); timed_ < untimed_.size();) {
    Move& move = untimed_[timed_];
    if (move.ticked && time == times.end()) break;
    if (move.ticked) move.time = *time++;
    if (++timed_ > most_waiting || move.comes_to_rest) ready = timed_;
  }
  for (; ready > 0; --ready, --timed_) {
    take(untimed_.front(), true);
    untimed_.pop_front();
  }
}

void PassWriter::take(const Move& move, bool on_device) {
  if (warm_ups_ || move.pass == 0) return write(move, on_device);
  const bool ends_first = move.pass == 2 && !held_.empty() && held_.back().first.pass == 1;
  held_.emplace_back(move, on_device);
  if (move.pass > 2 || held_.size() > most_waiting || (ends_first && busy_in(1) < least_warm_up))
    decide();
}

Nanos PassWriter::busy_in(std::uint64_t pass) const {
  std::int64_t busy = 0;
  std::int64_t since = 0;
  std::size_t depth = open_.size();
  bool in_step = depth > 0 && open_.front()->is_step;
  for (const auto& [move, on_device] : held_) {
    if (in_step && since > 0) busy += std::max<std::int64_t>(move.time - since, 0);
    since = move.pass == pass && !move.evaluates ? std::max(move.time, since) : 0;
    for (const auto& [kind, named] : move.marks) {
      const bool ends = kind == mark::Kind::end;
      if (depth == (ends ? 1 : 0)) in_step = !ends && named->is_step;
      depth = ends ? depth - 1 : depth + 1;
    }
  }
  return Nanos(busy);
}

void PassWriter::decide(bool comparable) {
  if (warm_ups_) return;
  const Nanos first = busy_in(1);
  const Nanos second = busy_in(2);
  const bool is_slow = second > 0ns && first > std::max(3 * second, second + least_warm_up);
  warm_ups_ = comparable && is_slow ? 1 : 0;
  for (const auto& [move, on_device] : std::exchange(held_, {})) write(move, on_device);
}

void PassWriter::write(const Move& move, bool on_device) {
  using mark::Kind;
  // A region of no length would contain nothing, so the paths within it would change.
  last_time_ = std::max(move.time, last_time_ + 1);
  const std::pair writer(mark::generation(), std::this_thread::get_id());
  const auto stamp = [&](Kind kind, const Label* named) {
    const bool known = std::exchange(named->written, writer) == writer;
    // A device lags behind the thread's other regions, so it needs a track of its own.
    mark::stamp_at(kind, known ? mark::Name{named->name.key} : named->name, last_time_,
                   on_device ? 1 : 0);
  };
  const bool warms_up = warm_ups_ > 0U && move.pass <= warm_ups_ && !move.evaluates;
  if (hiding_ && !warms_up) {  // A loss has called the model.
    hiding_ = false;
    stamp(Kind::end, warm_up_);
    for (const Label* named : open_) stamp(Kind::resume, named);
  }
  for (const auto& [kind, named] : move.marks) {
    if (kind == Kind::end) open_.pop_back();
    if (open_.empty() && kind != Kind::end) hiding_ = warms_up && named->is_step;
    if (!hiding_)
      stamp(kind, named);
    else if (open_.empty())  // Its count is that of the passes.
      stamp(kind == Kind::begin && named != model_ ? Kind::resume : kind, warm_up_);
    if (kind != Kind::end) open_.push_back(named);
  }
  hiding_ = hiding_ && !open_.empty();
}

}  // namespace joulemark::detail::inline layers_folder

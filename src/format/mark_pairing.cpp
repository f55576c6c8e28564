#include "format/mark_pairing.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>
#include <utility>

#include "base/text.h"
#include "format/request_codec.h"

namespace joulemark::detail::inline format_folder {

namespace {

constexpr const char* unnamed = "(unnamed)";
/// The task under which a GPU's queue is marked, in its own time.
constexpr std::uint64_t gpu_queue = 1;

mark::Record record_of(mark::Kind kind, std::uint64_t key, std::uint64_t value) {
  return {value, key << 8U | static_cast<std::uint8_t>(kind)};
}

}  // namespace

void MarkPairing::select(std::uint32_t process, std::uint32_t thread, std::uint64_t task) {
  track_id_ = marks_.track_id(process, thread, task);
  tracks_.resize(marks_.threads.size());
  Track& track = tracks_[track_id_];
  track.process = process;
  track.thread = thread;
  track.task = task;
  tracks_[marks_.threads[track_id_]].process = process;
}

std::uint32_t MarkPairing::name_of(std::uint64_t key) {
  const auto [entry, added] = numbers_.try_emplace(key, keys_.size());
  if (added) keys_.push_back(key);
  return entry->second;
}

std::string MarkPairing::text_of(std::uint32_t name) const {
  const auto found = names_.find(keys_[name]);
  if (found == names_.end()) return unnamed;
  // The writer cuts a long name wherever the limit falls.
  const std::string& whole = found->second;
  if (whole.size() < mark::longest_name) return whole;
  const std::string valid = valid_utf8(whole);
  return valid.ends_with("\uFFFD") ? valid.substr(0, valid.size() - 3) : valid;
}

void MarkPairing::define(std::uint64_t key, std::string_view name) {
  if (!name.empty() && mark::key_of(name) == key) names_.try_emplace(key, name);
}

bool MarkPairing::add_request(std::uint64_t key, std::string_view bytes) {
  auto request = decode_request(key, bytes);
  if (request)
    marks_.requests.emplace_back(std::move(*request)).process = tracks_[track_id_].process;
  return request.has_value();
}

void MarkPairing::add(mark::Kind kind, std::uint64_t key, std::uint64_t value) {
  using enum mark::Kind;
  const Nanos time(std::min<std::uint64_t>(value, latest_time.count()));
  Track& track = tracks_[track_id_];
  if (kind == begin || kind == resume) {
    const auto span = static_cast<std::uint32_t>(marks_.spans.size());
    marks_.spans.push_back({time, time, name_of(key), track_id_, 0, kind == resume, true});
    track.open.push_back(span);
    calls_of(track_id_, marks_.spans.back().name).open.push_back(span);
  } else if (kind == work_for) {
    next_work_ = {time, name_of(key)};
  } else if (kind == work) {
    add_work(name_of(key), std::bit_cast<double>(value));
  } else if (kind == delay) {
    delays_[track.process][time.count()] = Nanos(key);
  } else if (kind == lost) {
    note_hole();
  } else if (kind == step) {
    if (!track.open.empty()) add_step(value, Nanos(key));
  } else if (kind == devices) {
    if (track.open.empty() || device_lists_.size() > UINT16_MAX) return;
    const auto place =
        std::ranges::find(device_lists_.begin() + 1, device_lists_.end(), name_of(key));
    marks_.spans[track.open.back()].devices =
        static_cast<std::uint16_t>(place - device_lists_.begin());
    if (place == device_lists_.end()) device_lists_.push_back(name_of(key));
  } else {
    add_end(kind, name_of(key), time);
  }
}

void MarkPairing::add_step(std::uint64_t flags, Nanos usual) {
  const std::uint32_t span = tracks_[track_id_].open.back();
  auto& last = calls_of(track_id_, marks_.spans[span].name).last_step;
  steps_.push_back({span, (flags & mark::first_step) != 0 ? std::nullopt : last,
                    (flags & mark::open_ended_step) != 0,
                    usual > 0ns ? std::optional(usual) : std::nullopt});
  last = steps_.size() - 1;
}

void MarkPairing::close(std::uint32_t span, mark::Kind kind, Nanos time) {
  Span& closed = marks_.spans[span];
  closed.unfinished = false;
  closed.end = kind != mark::Kind::cancel && time >= closed.start ? time : discarded;
  if (kind == mark::Kind::drop) dropped_.insert(span);
}

void MarkPairing::add_end(mark::Kind kind, std::uint32_t name, Nanos time) {
  Calls& calls = calls_of(track_id_, name);
  std::vector<std::uint32_t>& open = calls.open;
  const auto start_of = [&](std::uint32_t span) { return marks_.spans[span].start; };
  if (open.empty() || (kind != mark::Kind::cancel && start_of(open.back()) > time)) {
    loose_.push_back({time, kind, name, track_id_});
    return;
  }
  auto chosen =
      kind == mark::Kind::cancel ? std::ranges::lower_bound(open, time, {}, start_of) : open.end();
  if (chosen == open.end()) --chosen;
  close(*chosen, kind, time);
  open.erase(chosen);
  calls.recurs = true;
  std::vector<std::uint32_t>& all = tracks_[track_id_].open;
  while (!all.empty() && !marks_.spans[all.back()].unfinished) all.pop_back();
}

void MarkPairing::add_work(std::uint32_t unit, double amount) {
  LooseWork entry = std::exchange(next_work_, {});
  entry.work = {amount, unit};
  if (!std::isfinite(amount) || amount < 0) return;
  const auto& candidates =
      entry.region == none ? tracks_[track_id_].open : calls_of(track_id_, entry.region).open;
  if (!candidates.empty()) {
    attach(entry.work, candidates.back());
  } else if (entry.region != none) {
    loose_work_.push_back(entry);
  }
}

void MarkPairing::attach(Work work, std::uint32_t span) {
  work.next = marks_.spans[span].work;
  marks_.work.push_back(work);
  marks_.spans[span].work = static_cast<std::uint32_t>(marks_.work.size());
}

/// Each goes to the latest call of its region that was open at the time.
void MarkPairing::place_loose_work() {
  std::unordered_map<std::uint32_t, std::vector<std::uint32_t>> calls;
  for (const LooseWork& entry : loose_work_) calls[entry.region];
  for (std::size_t span = first_span_; span < marks_.spans.size() && !calls.empty(); ++span) {
    const auto wanted = calls.find(marks_.spans[span].name);
    if (wanted != calls.end()) wanted->second.push_back(static_cast<std::uint32_t>(span));
  }
  for (auto& entry : calls) {
    std::ranges::sort(entry.second, std::greater{},
                      [&](std::uint32_t span) { return marks_.spans[span].start; });
  }
  std::ranges::sort(loose_work_, {}, &LooseWork::time);
  std::unordered_map<std::uint32_t, std::vector<std::uint32_t>> begun;
  for (const LooseWork& entry : loose_work_) {
    std::vector<std::uint32_t>& later = calls[entry.region];
    std::vector<std::uint32_t>& open = begun[entry.region];
    for (; !later.empty() && marks_.spans[later.back()].start <= entry.time; later.pop_back())
      open.push_back(later.back());
    while (!open.empty() && !marks_.spans[open.back()].unfinished &&
           marks_.spans[open.back()].end < entry.time)
      open.pop_back();
    if (!open.empty()) attach(entry.work, open.back());
  }
}

/// A region that recurs may have ended and begun again among the missing records, so its next end
/// may be that of another call. One that does not, such as that around a loop, may still end.
void MarkPairing::note_hole() {
  has_holes_ = true;
  for (std::uint32_t id = 0; id < tracks_.size(); ++id) {
    if (marks_.threads[id] != marks_.threads[track_id_]) continue;
    for (const std::uint32_t span : std::vector(tracks_[id].open)) {
      if (!marks_.spans[span].unfinished) continue;
      Calls& calls = calls_of(id, marks_.spans[span].name);
      over_hole_.insert(span);
      if (!calls.recurs) continue;
      close(span, mark::Kind::cancel, {});
      std::erase(calls.open, span);
    }
    std::erase_if(tracks_[id].open,
                  [&](std::uint32_t span) { return !marks_.spans[span].unfinished; });
  }
}

void MarkPairing::pair_loose_marks() {
  for (std::uint32_t id = 0; id < tracks_.size() && !loose_.empty(); ++id) {
    for (const std::uint32_t index : tracks_[id].open) {
      const Span& span = marks_.spans[index];
      if (span.unfinished) loose_.push_back({span.start, mark::Kind::begin, span.name, id, index});
    }
  }
  std::ranges::sort(loose_, {},
                    [](const Loose& loose) { return std::pair(loose.time, loose.kind); });
  // One pass for each ever wider scope, so that a distant end cannot take a near one's region.
  for (int scope = 0; scope < 3; ++scope) {
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<std::uint32_t>> open;
    std::vector<Loose> left;
    for (const Loose& loose : loose_) {
      const std::array<std::uint32_t, 3> scopes{loose.track, tracks_[loose.track].process, 0};
      std::vector<std::uint32_t>& candidates = open[{scopes.at(scope), loose.name}];
      if (loose.kind == mark::Kind::begin) candidates.push_back(loose.span);
      if (loose.kind == mark::Kind::begin || candidates.empty()) {
        left.push_back(loose);
        continue;
      }
      close(candidates.back(), loose.kind, loose.time);
      candidates.pop_back();
    }
    std::erase_if(left, [&](const Loose& loose) {
      return loose.kind == mark::Kind::begin && !marks_.spans[loose.span].unfinished;
    });
    loose_ = std::move(left);
  }
}

void MarkPairing::carry_span(std::uint32_t index, const Span& as_marked, const Step* as_step,
                             Carry& carry) {
  using enum mark::Kind;
  const Track& track = tracks_[as_marked.track];
  const bool counted = !marks_.spans[index].unfinished;
  const std::uint64_t key = keys_[as_marked.name];
  auto& records =
      carry.strands.emplace_back(Strand{track.process, track.thread, track.task}).records;
  const auto add_edge = [&](mark::Kind kind, Nanos time) {
    records.push_back(record_of(kind, key, time.count()));
    const auto delays = delays_.find(track.process);
    if (delays != delays_.end() && delays->second.contains(time.count()))
      records.push_back(record_of(delay, delays->second.at(time.count()).count(), time.count()));
  };
  add_edge(counted || as_marked.resumed ? resume : begin, as_marked.start);
  if (as_marked.devices != 0)
    records.push_back(record_of(devices, keys_[device_lists_[as_marked.devices]], 0));
  if (as_step != nullptr) {
    records.push_back(record_of(step, as_step->usual.value_or(0ns).count(),
                                (as_step->previous ? 0 : mark::first_step) +
                                    (as_step->open_ended ? mark::open_ended_step : 0)));
  }
  std::map<std::uint32_t, double> amounts;
  for (std::uint32_t next = counted ? 0 : as_marked.work; next != 0;
       next = marks_.work[next - 1].next)
    amounts[marks_.work[next - 1].unit] += marks_.work[next - 1].amount;
  for (const auto& [unit, amount] : amounts)
    records.push_back(record_of(work, keys_[unit], std::bit_cast<std::uint64_t>(amount)));
  if (!as_marked.unfinished) add_edge(dropped_.contains(index) ? drop : end, as_marked.end);
}

void MarkPairing::fill(Carry& carry, const std::vector<Span>& as_marked) {
  auto step = steps_.begin();
  for (auto index = static_cast<std::uint32_t>(first_span_); index < as_marked.size(); ++index) {
    const Span& span = marks_.spans[index];
    while (step != steps_.end() && step->span < index) ++step;
    const bool over = span.end == discarded || (!span.unfinished && span.end < carry.from);
    if (over && !as_marked[index].unfinished) continue;
    carry_span(index, as_marked[index],
               step != steps_.end() && step->span == index ? &*step : nullptr, carry);
  }
  // The beginning of each of these may have been written just after its chunk was read.
  for (const Loose& loose : loose_) {
    const Track& track = tracks_[loose.track];
    if (loose.kind != mark::Kind::begin && loose.time >= carry.from) {
      carry.strands.push_back({track.process,
                               track.thread,
                               track.task,
                               {record_of(loose.kind, keys_[loose.name], loose.time.count())}});
    }
  }
  // Without this, a service that makes up a name for each request would keep them all.
  constexpr std::size_t most_names = 200'000;
  if (names_.size() > most_names)
    std::erase_if(names_, [&](const auto& entry) { return !numbers_.contains(entry.first); });
}

void MarkPairing::correct_times(const Extent& extent) {
  std::map<std::uint32_t, std::vector<Nanos*>> by_thread;
  for (Span& span : std::span(marks_.spans).subspan(first_span_)) {
    const Track& track = tracks_[span.track];
    if (!delays_.contains(track.process) || track.task == gpu_queue || span.end == discarded)
      continue;
    std::vector<Nanos*>& times = by_thread[marks_.threads[span.track]];
    times.push_back(&span.start);
    if (!span.unfinished) times.push_back(&span.end);
  }
  for (auto& [thread, times] : by_thread) {
    const std::uint32_t process = tracks_[thread].process;
    delay_marks(std::move(times), delays_.at(process));
  }
  if (judge_last_steps(steps_, dropped_, extent.end, marks_.spans) == 0ns) return;
  marks_.warnings.push_back(
      {"step-cut",
       "A step that was asked for with next() lasted clearly longer than those before it, and "
       "nothing "
       "said when it ended. It was cut to their length, and the rest counts as what followed."});
}

void MarkPairing::finish(const Extent& extent, Carry* carry) {
  pair_loose_marks();
  place_loose_work();
  for (const std::uint32_t span : over_hole_) {
    if (marks_.spans[span].unfinished && carry == nullptr) close(span, mark::Kind::cancel, {});
  }
  // An end with no text is that of an object whose region began before this run did.
  const auto stray = std::ranges::find_if(loose_, [&](const Loose& loose) {
    return loose.kind == mark::Kind::end && text_of(loose.name) != unnamed &&
           (carry == nullptr || loose.time < carry->from);
  });
  if (stray != loose_.end() && !has_holes_) {
    marks_.warnings.push_back(
        {"mark-unmatched", text("The region {} was ended without having been "
                                "begun, so that end and any like it were ignored.",
                                in_quotes(text_of(stray->name)))});
  }

  const std::vector<Span> as_marked = carry != nullptr ? marks_.spans : std::vector<Span>();
  correct_times(extent);
  const auto spans = std::span(marks_.spans).subspan(first_span_);
  Nanos end = extent.end;
  for (const Span& span : spans) end = extent.crashed ? std::max(end, span.end) : end;
  for (Span& span : spans) span.unfinished = span.unfinished || span.end > end;
  if (carry != nullptr) fill(*carry, as_marked);

  std::vector<std::uint32_t> ids;
  for (std::uint32_t name = 0; name < keys_.size(); ++name)
    ids.push_back(marks_.name_id(RegionName::of_mark(text_of(name))));
  std::vector<std::uint16_t> lists{0};
  for (const std::uint32_t name : std::span(device_lists_).subspan(1))
    lists.push_back(marks_.device_list_id(text_of(name)));
  for (Work& work : std::span(marks_.work).subspan(first_work_)) work.unit = ids[work.unit];
  for (Span& span : spans) {
    span.name = ids[span.name];
    span.devices = lists[span.devices];
    if (span.end == discarded) continue;
    if (span.unfinished) span.end = end;
    if (span.start > end || span.end < extent.begin) span.end = discarded;
    span.start = std::max(span.start, extent.begin);
  }
  const auto removed = std::ranges::remove(spans, discarded, &Span::end);
  marks_.spans.resize(marks_.spans.size() - removed.size());
}

}  // namespace joulemark::detail::inline format_folder

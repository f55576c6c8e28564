#include "format/mark_pairing.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>
#include <utility>

#include "base/text.h"

namespace joulemark::detail::inline format_folder {
namespace {

/// The end of a span that is to be removed.
constexpr Nanos discarded{-1};

}  // namespace

void MarkPairing::select(std::uint32_t process, std::uint32_t thread, std::uint64_t task) {
  track_id_ = marks_.track_id(process, thread, task);
  track_ = &tracks_[track_id_];
  track_->process = process;
}

std::uint32_t MarkPairing::name_of(std::uint64_t key) {
  const auto [entry, added] = numbers_.try_emplace(key, texts_.size());
  if (added) texts_.emplace_back("(unnamed)");
  return entry->second;
}

void MarkPairing::define(std::uint64_t key, std::string_view name) {
  if (!name.empty() && mark::key_of(name) == key) texts_[name_of(key)] = name;
}

void MarkPairing::add(mark::Kind kind, std::uint64_t key, std::uint64_t value) {
  const std::uint32_t name = name_of(key);
  const Nanos time(std::min<std::uint64_t>(value, latest_time.count()));
  if (kind == mark::Kind::begin || kind == mark::Kind::resume) {
    const auto span = static_cast<std::uint32_t>(marks_.spans.size());
    marks_.spans.push_back({time, time, name, track_id_, 0, kind == mark::Kind::resume, true});
    track_->open.push_back(span);
    track_->by_name[name].push_back(span);
  } else if (kind == mark::Kind::work_for) {
    next_work_ = {time, name};
  } else if (kind == mark::Kind::work) {
    add_work(name, std::bit_cast<double>(value));
  } else {
    add_end(kind, name, time);
  }
}

void MarkPairing::close(std::uint32_t span, mark::Kind kind, Nanos time) {
  Span& closed = marks_.spans[span];
  closed.unfinished = false;
  closed.end = kind == mark::Kind::end && time >= closed.start ? time : discarded;
}

void MarkPairing::add_end(mark::Kind kind, std::uint32_t name, Nanos time) {
  const auto same_name = track_->by_name.find(name);
  if (same_name == track_->by_name.end() || same_name->second.empty()) {
    loose_.push_back({time, kind, name, track_id_});
    processes_[track_id_] = track_->process;
    return;
  }
  std::vector<std::uint32_t>& open = same_name->second;
  const auto start_of = [&](std::uint32_t span) { return marks_.spans[span].start; };
  auto chosen =
      kind == mark::Kind::cancel ? std::ranges::lower_bound(open, time, {}, start_of) : open.end();
  if (chosen == open.end()) --chosen;
  close(*chosen, kind, time);
  open.erase(chosen);
  while (!track_->open.empty() && !marks_.spans[track_->open.back()].unfinished)
    track_->open.pop_back();
}

void MarkPairing::add_work(std::uint32_t unit, double amount) {
  LooseWork entry = std::exchange(next_work_, {});
  entry.work = {amount, unit};
  if (!std::isfinite(amount) || amount < 0) return;
  const auto& candidates = entry.region == none ? track_->open : track_->by_name[entry.region];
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

void MarkPairing::drop_open() {
  for (auto& [id, track] : tracks_) {
    if (marks_.threads[id] != marks_.threads[track_id_]) continue;
    for (const std::uint32_t span : track.open) {
      if (marks_.spans[span].unfinished) close(span, mark::Kind::cancel, {});
    }
    track = {track.process};
  }
}

void MarkPairing::end_file() {
  for (const auto& [id, track] : tracks_) {
    for (const std::uint32_t index : track.open) {
      const Span& span = marks_.spans[index];
      if (!span.unfinished) continue;
      loose_.push_back({span.start, mark::Kind::begin, span.name, id, index});
      processes_[id] = track.process;
    }
  }
  tracks_.clear();
  track_ = nullptr;
}

void MarkPairing::pair_loose_marks() {
  std::ranges::sort(loose_, {},
                    [](const Loose& loose) { return std::pair(loose.time, loose.kind); });
  // One pass for each ever wider scope, so that a distant end cannot take a near one's region.
  for (int scope = 0; scope < 3; ++scope) {
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<std::uint32_t>> open;
    std::vector<Loose> left;
    for (const Loose& loose : loose_) {
      const std::array<std::uint32_t, 3> scopes{loose.track, processes_[loose.track], 0};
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

void MarkPairing::finish(const Extent& extent) {
  pair_loose_marks();
  place_loose_work();
  // An end with no text is that of an object whose region began before this run did.
  const auto stray = std::ranges::find_if(loose_, [&](const Loose& loose) {
    return loose.kind == mark::Kind::end && texts_[loose.name] != "(unnamed)";
  });
  if (stray != loose_.end()) {
    marks_.warnings.push_back(
        {"mark-unmatched", text("The region {} was ended without having been "
                                "begun, so that end and any like it were ignored.",
                                in_quotes(texts_[stray->name]))});
  }
  std::vector<std::uint32_t> ids;
  for (const std::string& name : texts_) ids.push_back(marks_.name_id(RegionName::of_mark(name)));
  for (Work& work : std::span(marks_.work).subspan(first_work_)) work.unit = ids[work.unit];

  const auto spans = std::span(marks_.spans).subspan(first_span_);
  Nanos end = extent.end;
  for (const Span& span : spans) end = extent.crashed ? std::max(end, span.end) : end;
  for (Span& span : spans) {
    span.name = ids[span.name];
    if (span.end == discarded) continue;
    span.unfinished = span.unfinished || span.end > end;
    if (span.unfinished) span.end = end;
    if (span.start > end || span.end < extent.begin) span.end = discarded;
    span.start = std::max(span.start, extent.begin);
  }
  const auto removed = std::ranges::remove(spans, discarded, &Span::end);
  marks_.spans.resize(marks_.spans.size() - removed.size());
}

}  // namespace joulemark::detail::inline format_folder

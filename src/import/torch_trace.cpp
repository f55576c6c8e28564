#include "import/torch_trace.h"

#include <algorithm>
#include <queue>
#include <set>
#include <unordered_map>

#include "base/text.h"
#include "import/trace_events.h"
#include "joulemark/error.h"

namespace joulemark::detail::inline import_folder {
namespace {

using Event = TraceEvents::Event;

/// Events that nest on each thread.
class Nesting {
 public:
  /// They must be in order of their starts, outer ones first.
  explicit Nesting(const std::vector<Event>& events) : events_(events) {
    for (std::size_t index = 0; index < events.size(); ++index) {
      parents_.push_back(around(events[index].thread, events[index].start));
      const auto parent = parents_.back();
      depths_.push_back(parent ? depths_[*parent] + 1 : 0);
      if (depths_.back() < deepest) by_thread_[events[index].thread].push_back(index);
    }
  }

  /// The innermost one.
  [[nodiscard]] std::optional<std::size_t> around(std::uint32_t thread, Nanos time) const {
    const auto in_thread = by_thread_.find(thread);
    if (in_thread == by_thread_.end()) return std::nullopt;
    const auto after = std::ranges::upper_bound(
        in_thread->second, time, {}, [&](std::size_t index) { return events_[index].start; });
    std::optional<std::size_t> found =
        after == in_thread->second.begin() ? std::nullopt : std::optional(*(after - 1));
    while (found && events_[*found].end <= time) found = parents_[*found];
    return found;
  }

  /// Those around a moment, from the outside in.
  [[nodiscard]] std::vector<std::size_t> chain(const Event& moment) const {
    std::vector<std::size_t> indices;
    for (auto index = around(moment.thread, moment.start); index; index = parents_[*index])
      indices.push_back(*index);
    std::ranges::reverse(indices);
    return indices;
  }

 private:
  static constexpr std::size_t deepest = 60;

  const std::vector<Event>& events_;
  std::vector<std::optional<std::size_t>> parents_;
  std::vector<std::size_t> depths_;
  std::unordered_map<std::uint32_t, std::vector<std::size_t>> by_thread_;
};

std::unordered_map<std::int64_t, const Event*> by_id(const std::vector<Event>& events) {
  std::unordered_map<std::int64_t, const Event*> index;
  for (const Event& event : events) {
    if (event.id >= 0) index.try_emplace(event.id, &event);
  }
  return index;
}

class TraceRegions {
 public:
  explicit TraceRegions(const TraceEvents& events)
      : events_(events),
        modules_(events_.modules),
        nodes_(events_.backward_nodes),
        launches_(by_id(events_.launches)),
        origins_(events_.backward_nodes.size()) {
    const auto operations = by_id(events_.flow_starts);
    for (const Event& end : events_.flow_ends) {
      const auto node = nodes_.around(end.thread, end.start);
      if (node && operations.contains(end.id)) origins_[*node] = operations.at(end.id);
    }
  }

  Marks take() && {
    for (const Event& kernel : events_.kernels) add_kernel(kernel);
    if (!events_.kernels.empty()) return std::move(marks_);
    for (const Event& module : events_.modules) {
      marks_.spans.push_back({module.start, module.end, module_name(module, "forward"),
                              marks_.track_id(0, module.thread, 0)});
    }
    if (!events_.modules.empty()) return std::move(marks_);
    for (const Event& other : events_.others) {
      marks_.spans.push_back({other.start, other.end, marks_.name_id({events_.names[other.name]}),
                              marks_.track_id(0, other.thread, 0)});
    }
    return std::move(marks_);
  }

 private:
  /// The profiler calls the third Linear that it meets "Linear_2".
  std::uint32_t module_name(const Event& module, const char* phase) {
    const std::string& name = events_.names[module.name];
    return marks_.name_id({name, phase, name.substr(0, name.rfind('_'))});
  }

  /// Regions nest within a track, so kernels that overlap need different ones.
  std::uint32_t free_track(Nanos start, Nanos end) {
    auto lane = static_cast<std::uint32_t>(lanes_.size());
    if (!lanes_.empty() && lanes_.top().first <= start) {
      lane = lanes_.top().second;
      lanes_.pop();
    }
    lanes_.emplace(end, lane);
    return marks_.track_id(0, lane, 0);
  }

  void add_kernel(const Event& kernel) {
    Span span{kernel.start, std::max(kernel.end, kernel.start + 1ns)};
    span.track = free_track(span.start, span.end);
    span.devices = marks_.device_list_id(text("cuda:{}", kernel.device));
    const auto add = [&](std::uint32_t name, bool resumed) {
      span.name = name;
      span.resumed = resumed;
      marks_.spans.push_back(span);
    };
    const Event* cause = launches_.contains(kernel.id) ? launches_.at(kernel.id) : nullptr;
    const auto node = cause != nullptr ? nodes_.around(cause->thread, cause->start) : std::nullopt;
    const char* phase = node ? "backward" : "forward";
    if (node) {
      cause = origins_[*node];
      add(marks_.name_id({phase, phase}), std::exchange(seen_backward_, true));
    }
    for (const std::size_t call :
         cause != nullptr ? modules_.chain(*cause) : std::vector<std::size_t>{}) {
      add(module_name(events_.modules[call], phase),
          !begun_.emplace(call, node.has_value()).second);
    }
    const std::string& name = events_.names[kernel.name];
    add(marks_.name_id({name.empty() ? "kernel" : name, "kernel"}), false);
  }

  const TraceEvents& events_;
  Nesting modules_;
  Nesting nodes_;
  std::unordered_map<std::int64_t, const Event*> launches_;
  std::vector<const Event*> origins_;  ///< For each node, where its forward operation began.
  Marks marks_;
  std::set<std::pair<std::size_t, bool>> begun_;
  bool seen_backward_ = false;
  using Lane = std::pair<Nanos, std::uint32_t>;
  std::priority_queue<Lane, std::vector<Lane>, std::greater<>> lanes_;
};

}  // namespace

Marks regions_of(const TraceEvents& events) { return TraceRegions(events).take(); }

}  // namespace joulemark::detail::inline import_folder

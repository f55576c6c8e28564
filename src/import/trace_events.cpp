#include "import/trace_events.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/text.h"
#include "import/chrome_trace.h"

namespace joulemark::detail::inline import_folder {
namespace {

using Event = TraceEvents::Event;

class EventCollector {
 public:
  void take(ChromeEvent& raw) {
    const bool is_async = raw.kind == "b" || raw.kind == "e";
    // Each chain of asynchronous events is a thread of its own.
    if (is_async) raw.thread = text("{} {}", raw.category, raw.id);
    const auto thread =
        threads_.try_emplace({raw.process, raw.thread}, threads_.size()).first->second;
    if (raw.process == raw.thread && !events.main_thread) events.main_thread = thread;
    if (lower(raw.kind) == "e") {
      if (std::vector<std::size_t>& open = open_[thread]; !open.empty()) {
        Event& begun = events.others[open.back()];
        begun.end = std::max(begun.start, raw.start);
        open.pop_back();
      }
      return;
    }
    std::vector<Event>* list = list_for(raw);
    if (list == nullptr) return;
    if (list == &events.modules) raw.name.erase(0, module_prefix.size());
    if (list == &events.launches || list == &events.backward_nodes || list == &events.flow_starts ||
        list == &events.flow_ends)
      raw.name.clear();
    const auto [name, added] = names_.try_emplace(raw.name, events.names.size());
    if (added) events.names.push_back(raw.name);
    if (lower(raw.kind) == "b") open_[thread].push_back(list->size());
    list->push_back({raw.start, raw.start + raw.length, thread, name->second, raw.id, raw.device});
    last_ = std::max(last_, list->back().end);
  }

  /// What never ended lasts as long as the trace.
  void close() {
    for (const auto& entry : open_) {
      for (const std::size_t index : entry.second) events.others[index].end = last_;
    }
  }

  TraceEvents events;

 private:
  static constexpr std::string_view module_prefix = "nn.Module: ";

  /// PyTorch's traces from before 2022 say "Kernel", "Runtime" and "Operator".
  std::vector<Event>* list_for(const ChromeEvent& raw) {
    const std::string& category = raw.category;
    if (category == "fwdbwd" || category == "forward_backward")
      return raw.kind == "s" ? &events.flow_starts : &events.flow_ends;
    if (lower(raw.kind) == "b") return &events.others;
    if (raw.kind != "X") return nullptr;
    if (category == "kernel") return &events.kernels;
    if (category == "runtime" || category == "cuda_runtime" || category == "cuda_driver")
      return &events.launches;
    if (raw.name.starts_with("autograd::engine::evaluate_function")) return &events.backward_nodes;
    if (raw.name.starts_with(module_prefix)) return &events.modules;
    if (category == "python_function") return &events.python_calls;
    // Other events are used only in a trace that has none of those, and may be millions.
    return events.kernels.empty() && events.modules.empty() ? &events.others : nullptr;
  }

  std::unordered_map<std::string, std::uint32_t> names_;
  std::map<std::pair<std::string, std::string>, std::uint32_t> threads_;
  std::map<std::uint32_t, std::vector<std::size_t>> open_;  ///< By thread, indices into `others`.
  Nanos last_{};
};

}  // namespace

TraceEvents read_trace_events(const Path& path) {
  EventCollector collector;
  const Nanos base = read_chrome_trace(path, [&](ChromeEvent& raw) { collector.take(raw); });
  collector.close();
  TraceEvents& events = collector.events;
  for (auto* list :
       {&events.kernels, &events.launches, &events.modules, &events.backward_nodes,
        &events.flow_starts, &events.flow_ends, &events.python_calls, &events.others}) {
    for (Event& event : *list) {
      event.start = std::min(event.start + base, latest_time);
      event.end = std::min(event.end + base, latest_time);
    }
    std::ranges::stable_sort(*list, {},
                             [](const Event& event) { return std::pair(event.start, -event.end); });
  }
  return std::move(events);
}

}  // namespace joulemark::detail::inline import_folder

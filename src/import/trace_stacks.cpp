#include "import/trace_stacks.h"

#include <algorithm>
#include <unordered_map>

#include "base/text.h"

namespace joulemark::detail::inline import_folder {
namespace {

using Event = TraceEvents::Event;

/// From "train.py(12): step", or "<built-in method relu of type object at 0x7f3a>".
Function function_of(const std::string& name) {
  if (const std::size_t address = name.rfind(" at 0x");
      name.starts_with('<') && address != std::string::npos)
    return {valid_utf8(name.substr(0, address)) + ">"};
  const std::size_t close = name.rfind("): ");
  const std::size_t open = name.rfind('(', close);
  if (close == std::string::npos || open == std::string::npos) return {valid_utf8(name)};
  return {valid_utf8(name.substr(close + 3)), valid_utf8(name.substr(0, open)),
          number_after(name.substr(open + 1, close - open - 1), "").value_or(0)};
}

/// Makes one thread's nested calls into stays.
class Unnesting {
 public:
  void call(const Event& event, std::uint32_t function, CallTree& tree) {
    return_until(event.start);
    stay_until(event.start);
    const Stay caller = open_.empty() ? Stay{.end = latest_time} : open_.back();
    open_.push_back(
        {event.start, std::min(event.end, caller.end), tree.call(caller.stack, function)});
  }

  void return_until(Nanos time) {
    for (; !open_.empty() && open_.back().end <= time; open_.pop_back())
      stay_until(open_.back().end);
  }

  /// Of a thread that has returned from all calls.
  [[nodiscard]] StackId stack_at(Nanos time) const {
    const auto stay = std::ranges::upper_bound(stays, time, {}, &Stay::end);
    return stay != stays.end() && stay->start <= time ? stay->stack : 0;
  }

  std::vector<Stay> stays;

 private:
  void stay_until(Nanos time) {
    if (!open_.empty() && time > since_) stays.push_back({since_, time, open_.back().stack});
    since_ = time;
  }

  std::vector<Stay> open_;
  Nanos since_{};
};

}  // namespace

Stacks stacks_of(const TraceEvents& events) {
  Stacks stacks{.has_cpu_times = false};
  if (events.python_calls.empty()) return stacks;
  std::map<std::uint32_t, Unnesting> threads;
  std::unordered_map<std::uint32_t, std::uint32_t> functions;
  for (const Event& call : events.python_calls) {
    const auto [function, added] = functions.try_emplace(call.name);
    if (added) function->second = stacks.tree.id_of(function_of(events.names[call.name]));
    threads[call.thread].call(call, function->second, stacks.tree);
  }
  for (auto& entry : threads) entry.second.return_until(latest_time);
  const std::uint32_t main = events.main_thread && threads.contains(*events.main_thread)
                                 ? *events.main_thread
                                 : events.python_calls.front().thread;
  std::unordered_map<std::int64_t, StackId> launchers;
  for (const Event& launch : events.launches) {
    const auto thread = threads.find(launch.thread);
    const StackId own_stack = thread == threads.end() ? 0 : thread->second.stack_at(launch.start);
    // The backward pass runs on a thread without Python, while the caller of `backward` waits.
    launchers[launch.id] = own_stack != 0 ? own_stack : threads[main].stack_at(launch.start);
  }
  for (const Event& kernel : events.kernels)
    stacks.kernels[text("cuda:{}", kernel.device)].push_back(
        {kernel.start, kernel.end, launchers[kernel.id]});
  SampledProcess& process =
      stacks.processes.emplace_back(SampledProcess{.id = static_cast<int>(main)});
  for (auto& [id, thread] : threads)
    process.threads[static_cast<int>(id)].stays = std::move(thread.stays);
  return stacks;
}

}  // namespace joulemark::detail::inline import_folder

#include <algorithm>

#include "devices/nvml_sensors.h"

namespace joulemark::detail::nvml {
namespace {

/// Calls `ask(entries, count)` with as much room as it wants.
template <class Entry, class Ask>
Status fetch(std::vector<Entry>& entries, Ask ask) {
  constexpr unsigned most = 16384;
  unsigned count = 128;
  Status status = insufficient_size;
  // The count that it asks for may have grown by the next call.
  for (int attempt = 0; attempt < 3 && status == insufficient_size; ++attempt) {
    count = std::min(count + 32 * attempt, most);
    // Some drivers of the 535 series write larger records than they should.
    entries.assign(2 * std::size_t{count}, {});
    status = ask(entries.data(), &count);
  }
  entries.resize(status == success ? std::min<std::size_t>(count, entries.size()) : 0);
  return status == not_found ? success : status;
}

/// Each process's mean utilization in the samples after `since`, which it moves on.
template <class Entry, class Ask>
Status add_samples(Ask ask, unsigned long long& since, ProcessLoads& loads) {
  std::vector<Entry> samples;
  const Status status = fetch(samples, ask);
  const unsigned long long seen = since;
  std::map<int, int> counts;
  for (const Entry& sample : samples) {
    if (sample.process == 0 || sample.timestamp <= seen || sample.compute > 100) continue;
    const auto process = static_cast<int>(sample.process);
    double& mean = loads.by_process[process];
    mean += (sample.compute / 100.0 - mean) / ++counts[process];
    since = std::max(since, sample.timestamp);
  }
  return status;
}

using Listing = Function<Handle, unsigned*, RunningProcess*>;

Status add_running(const Listing& function, const Listing& newer, Handle handle,
                   std::vector<int>& processes) {
  std::vector<RunningProcess> running;
  const Status status = fetch(running, [&](RunningProcess* entries, unsigned* count) {
    return (function.pointer != nullptr ? function : newer)(handle, count, entries);
  });
  for (const RunningProcess& entry : running) {
    const auto id = static_cast<int>(entry.process);
    if (std::ranges::count(processes, id) == 0) processes.push_back(id);
  }
  return status;
}

Status add_listed(const Api& api, Handle handle, ProcessLoads& loads) {
  Utilization use{};
  if (const Status status = api.utilization(handle, &use); status != success) return status;
  std::vector<int> processes;
  add_running(api.drawing, api.drawing_v3, handle, processes);
  const Status status = add_computing(api, handle, processes);
  for (const int process : processes)
    loads.by_process[process] = use.gpu / 100.0 / static_cast<double>(processes.size());
  loads.only_listed = true;
  return status;
}

}  // namespace

Status add_computing(const Api& api, Handle handle, std::vector<int>& processes) {
  return add_running(api.computing, api.computing_v3, handle, processes);
}

std::function<ProcessLoads()> process_loads(const SharedApi& api, Handle handle) {
  return [api, handle, since = 0ULL]() mutable {
    const auto samples = [&](ProcessSample* entries, unsigned* count) {
      return api->processes(handle, entries, count, since);
    };
    const auto infos = [&](ProcessInfo* entries, unsigned* count) {
      ProcessInfos request{.count = *count, .since = since, .entries = entries};
      const Status status = api->process_infos(handle, &request);
      *count = request.count;
      return status;
    };
    ProcessLoads loads;
    Status status = add_samples<ProcessSample>(samples, since, loads);
    if (status != success) status = add_samples<ProcessInfo>(infos, since, loads);
    if (status != success) status = add_listed(*api, handle, loads);
    if (status != success)
      return ProcessLoads{.error = "the driver does not tell which processes use it: " +
                                   api->describe(status)};
    std::erase_if(loads.by_process, [](const auto& entry) { return entry.second <= 0; });
    Utilization use{};
    loads.pending =
        loads.by_process.empty() && api->utilization(handle, &use) == success && use.gpu >= 5;
    return loads;
  };
}

}  // namespace joulemark::detail::nvml

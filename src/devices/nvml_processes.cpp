#include <algorithm>

#include "devices/nvml_sensors.h"

namespace joulemark::detail::nvml {
namespace {

Status samples_since(const Api& api, Handle handle, unsigned long long since,
                     std::vector<ProcessSample>& samples) {
  constexpr unsigned most = 16384;
  auto count = static_cast<unsigned>(std::max<std::size_t>(samples.capacity(), 128));
  Status status = insufficient_size;
  // The count that it asks for may have grown by the next call.
  for (int attempt = 0; attempt < 3 && status == insufficient_size; ++attempt) {
    count = std::min(count + 32 * attempt, most);
    samples.assign(count, {});
    status = api.processes(handle, samples.data(), &count, since);
  }
  samples.resize(status == success ? std::min<std::size_t>(count, samples.size()) : 0);
  std::erase_if(samples, [&](const ProcessSample& sample) {
    return sample.process == 0 || sample.timestamp <= since || sample.compute > 100;
  });
  return status;
}

}  // namespace

std::function<ProcessLoads()> process_loads(const SharedApi& api, Handle handle) {
  return [api, handle, since = 0ULL, samples = std::vector<ProcessSample>()]() mutable {
    const Status status = samples_since(*api, handle, since, samples);
    if (status != success && status != not_found)
      return ProcessLoads{.error = "the driver does not tell which processes use it: " +
                                   api->describe(status)};
    ProcessLoads loads;
    std::map<int, int> counts;
    for (const ProcessSample& sample : samples) {
      const auto process = static_cast<int>(sample.process);
      double& mean = loads.by_process[process];
      mean += (sample.compute / 100.0 - mean) / ++counts[process];
      since = std::max(since, sample.timestamp);
    }
    std::erase_if(loads.by_process, [](const auto& entry) { return entry.second <= 0; });
    Utilization use{};
    loads.pending =
        loads.by_process.empty() && api->utilization(handle, &use) == success && use.gpu >= 5;
    return loads;
  };
}

}  // namespace joulemark::detail::nvml

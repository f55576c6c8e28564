// A libnvidia-ml.so.1 for tests, built against NVIDIA's real header.
//
// FAKE_NVML describes the GPUs: "key=value,key=value;key=value", with one group for each.
// gpus.py writes it, and documents the keys. All processes see the same GPUs, because every
// reading is a function of the boot clock.

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <cstdio>
#include <cstring>
#include <deque>
#include <thread>
#include <utility>

#include "fake_gpu.h"

struct nvmlDevice_st {
  fake::Gpu* gpu = nullptr;
  int slice = -1;
  std::vector<nvmlDevice_st> slices;

  [[nodiscard]] std::string uuid() const {
    const std::string whole = gpu->text("uuid");
    return slice < 0 ? whole : "MIG-" + std::to_string(slice) + whole.substr(5);
  }
};

namespace {

struct Machine {
  std::deque<fake::Gpu> gpus = fake::gpus_from_environment();
  std::deque<nvmlDevice_st> devices;

  Machine() {
    for (fake::Gpu& gpu : gpus) {
      nvmlDevice_st& device = devices.emplace_back(nvmlDevice_st{&gpu});
      for (int slice = 0; slice < static_cast<int>(gpu.number("mig_slices")); ++slice) {
        device.slices.push_back({&gpu, slice});
      }
    }
  }
};

Machine& machine() {
  static auto* const instance = new Machine;
  return *instance;
}

/// As real drivers do while they wait for the GPU.
void spin(double seconds) {
  const auto worked = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
  };
  if (seconds <= 0) return;
  for (const double end = worked() + seconds; worked() < end;) {
  }
}

/// Applies the faults that every query shares, then stores the answer.
template <class Out, class Answer>
nvmlReturn_t reply(nvmlDevice_t device, const char* feature, Out* out, Answer answer) {
  if (device == nullptr || out == nullptr) return NVML_ERROR_INVALID_ARGUMENT;
  fake::Gpu& gpu = *device->gpu;
  const auto pause = [](double seconds) {
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  };
  spin(gpu.call_cpu);
  if (gpu.latency > 0) pause(gpu.latency);
  while (gpu.hung.contains(gpu.now())) pause(0.01);
  if (gpu.lost.contains(gpu.now())) return NVML_ERROR_GPU_IS_LOST;
  if (gpu.failing.contains(gpu.now()) || gpu.is_broken()) return NVML_ERROR_UNKNOWN;
  if (device->slice >= 0 || gpu.lacks(feature)) return NVML_ERROR_NOT_SUPPORTED;
  *out = static_cast<Out>(answer(gpu));
  return NVML_SUCCESS;
}

template <class Out>
nvmlReturn_t reply_with(nvmlDevice_t device, const char* key, Out* out) {
  return reply(device, key, out,
               [&](const fake::Gpu& gpu) { return static_cast<unsigned>(gpu.current(key)); });
}

nvmlReturn_t copy_text(const std::string& value, char* out, unsigned length) {
  if (value.size() >= length) return NVML_ERROR_INSUFFICIENT_SIZE;
  std::memcpy(out, value.c_str(), value.size() + 1);
  return NVML_SUCCESS;
}

nvmlReturn_t power_field(nvmlDevice_t device, nvmlFieldValue_t& field) {
  const bool instant = field.fieldId == NVML_FI_DEV_POWER_INSTANT;
  if (!instant && field.fieldId != NVML_FI_DEV_POWER_AVERAGE) return NVML_ERROR_NOT_SUPPORTED;
  const bool module = field.scopeId == NVML_POWER_SCOPE_MODULE;
  if (!module && device->gpu->lacks("gpu_scope")) return NVML_ERROR_NOT_SUPPORTED;
  field.valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
  field.value.ullVal = ~0ULL;  // Only the member that valueType names may be read.
  return reply(device, instant ? "instant" : "average", &field.value.uiVal, [&](fake::Gpu& gpu) {
    if (module && gpu.module_watts == 0) return 0.0;  // As real drivers without that scope do.
    if (instant) gpu.disturb();
    return 1e3 * (gpu.reading(instant ? gpu.window : 1.0) + (module ? gpu.module_watts : 0));
  });
}

struct Process {
  unsigned id = 0;
  unsigned percent = 0;
  unsigned long long taken = 0;
};

template <class Entry, class Convert>
nvmlReturn_t list_processes(nvmlDevice_t device, const char* feature, unsigned long long since,
                            Entry* entries, unsigned* count, Convert convert) {
  const fake::Gpu& gpu = *device->gpu;
  spin(gpu.call_cpu);
  if (gpu.lacks("processes") || gpu.lacks(feature) || !device->slices.empty())
    return NVML_ERROR_NOT_SUPPORTED;
  // The driver takes these six times a second.
  Process next{.taken = static_cast<unsigned long long>(fake::boot_seconds() * 6) * 1'000'000 / 6};
  std::vector<Process> found;
  std::ifstream listed(gpu.text("live") + "/processes");
  while (next.taken > since && listed >> next.id >> next.percent) found.push_back(next);
  if (std::exchange(*count, static_cast<unsigned>(found.size())) < found.size())
    return NVML_ERROR_INSUFFICIENT_SIZE;
  std::ranges::transform(found, entries, convert);
  return found.empty() ? NVML_ERROR_NOT_FOUND : NVML_SUCCESS;
}

/// Settings are files in the folder `live`, so they outlive the process, as real ones do.
nvmlReturn_t store(nvmlDevice_t device, const char* key, double value) {
  const fake::Gpu& gpu = *device->gpu;
  unsigned ignored = 0;
  if (const nvmlReturn_t fault = reply_with(device, key, &ignored); fault != NVML_SUCCESS)
    return fault;
  if (gpu.lacks("privilege")) return NVML_ERROR_NO_PERMISSION;
  if (gpu.text("live").empty()) return NVML_ERROR_NOT_SUPPORTED;
  const std::string path = gpu.text("live") + "/" + key;
  std::ofstream(path + ".new") << value;
  std::ofstream(path + ".log", std::ios::app) << value << '\n';
  return std::rename((path + ".new").c_str(), path.c_str()) == 0 ? NVML_SUCCESS
                                                                 : NVML_ERROR_UNKNOWN;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

nvmlReturn_t nvmlInit_v2() {
  const auto& gpus = machine().gpus;
  if (gpus.empty() || gpus.front().now() < gpus.front().number("ready_at"))
    return NVML_ERROR_DRIVER_NOT_LOADED;
  return static_cast<nvmlReturn_t>(static_cast<int>(gpus.front().number("init_error")));
}

// These two are for the other tools that the benchmarks run.
nvmlReturn_t nvmlInitWithFlags(unsigned /*flags*/) { return nvmlInit_v2(); }

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned length) {
  return copy_text("580.95.05", version, length);
}

nvmlReturn_t nvmlShutdown() { return NVML_SUCCESS; }

const char* nvmlErrorString(nvmlReturn_t result) {
  switch (result) {
    case NVML_ERROR_NOT_SUPPORTED:
      return "Not Supported";
    case NVML_ERROR_DRIVER_NOT_LOADED:
      return "Driver Not Loaded";
    case NVML_ERROR_GPU_IS_LOST:
      return "GPU is lost";
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
      return "Driver/library version mismatch";
    default:
      return "Unknown Error";
  }
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(machine().devices.size());
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  if (index >= machine().devices.size()) return NVML_ERROR_INVALID_ARGUMENT;
  *device = &machine().devices[index];
  return static_cast<nvmlReturn_t>(static_cast<int>((*device)->gpu->number("handle_error")));
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  *device = nullptr;
  for (nvmlDevice_st& card : machine().devices) {
    if (card.uuid() == uuid) *device = &card;
    for (nvmlDevice_st& slice : card.slices) {
      if (slice.uuid() == uuid) *device = &slice;
    }
  }
  return *device != nullptr ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned length) {
  return copy_text(device->uuid(), uuid, length);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned length) {
  return copy_text(device->gpu->text("name"), name, length);
}

nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t device, char* serial, unsigned length) {
  const std::string number = device->gpu->text("serial");
  return number.empty() ? NVML_ERROR_NOT_SUPPORTED : copy_text(number, serial, length);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t* pci) {
  *pci = {.bus = static_cast<unsigned>(device->gpu->number("bus"))};
  std::snprintf(pci->busId, sizeof pci->busId, NVML_DEVICE_PCI_BUS_ID_FMT, 0U, pci->bus, 0U);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetArchitecture(nvmlDevice_t device, nvmlDeviceArchitecture_t* out) {
  return reply_with(device, "architecture", out);
}

nvmlReturn_t nvmlDeviceGetNumGpuCores(nvmlDevice_t device, unsigned* cores) {
  return reply_with(device, "cores", cores);
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long* energy) {
  return reply(device, "counter", energy, [](fake::Gpu& gpu) {
    spin(gpu.counter_cpu);
    gpu.disturb();
    return 1e3 * gpu.counter();
  });
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* power) {
  return reply(device, "power", power, [](fake::Gpu& gpu) {
    return 1e3 * gpu.reading(gpu.lacks("average") ? gpu.window : 1.0);
  });
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t* fields) {
  for (int i = 0; i < count; ++i) fields[i].nvmlReturn = power_field(device, fields[i]);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  return reply(device, "memory", &memory->used,
               [](const fake::Gpu& gpu) { return gpu.current("memory_mib") * 0x1p20; });
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  return reply(device, "new_calls", &memory->used,
               [](const fake::Gpu& gpu) { return gpu.current("memory_mib") * 0x1p20; });
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* rates) {
  return reply_with(device, "utilization", &rates->gpu);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t /*sensor*/,
                                      unsigned* celsius) {
  return reply_with(device, "celsius", celsius);
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t* temperature) {
  if (temperature->version != nvmlTemperature_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  if (device->gpu->lacks("new_calls")) return NVML_ERROR_FUNCTION_NOT_FOUND;
  return reply_with(device, "celsius", &temperature->temperature);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* clock) {
  const bool locked = type != NVML_CLOCK_MEM && device->gpu->current("locked_mhz") > 0;
  return reply_with(device,
                    type == NVML_CLOCK_MEM ? "memory_mhz"
                    : locked               ? "locked_mhz"
                                           : "mhz",
                    clock);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* clock) {
  const char* const key = type == NVML_CLOCK_MEM ? "memory_mhz" : "mhz";
  return reply(device, key, clock, [&](const fake::Gpu& gpu) { return gpu.number(key); });
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device, unsigned long long* bits) {
  if (device->gpu->lacks("new_calls")) return NVML_ERROR_FUNCTION_NOT_FOUND;
  return reply_with(device, "clock_events", bits);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long* bits) {
  return reply_with(device, "clock_events", bits);
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t* samples,
                                             unsigned* count, unsigned long long since) {
  return list_processes(device, "process_samples", since, samples, count, [](const Process& found) {
    return nvmlProcessUtilizationSample_t{found.id, found.taken, found.percent};
  });
}

nvmlReturn_t nvmlDeviceGetProcessesUtilizationInfo(nvmlDevice_t device,
                                                   nvmlProcessesUtilizationInfo_t* request) {
  if (request->version != nvmlProcessesUtilizationInfo_v1)
    return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  return list_processes(device, "process_infos", request->lastSeenTimeStamp, request->procUtilArray,
                        &request->processSamplesCount, [](const Process& found) {
                          return nvmlProcessUtilizationInfo_v1_t{found.taken, found.id,
                                                                 found.percent};
                        });
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_t* infos) {
  const nvmlReturn_t status =
      list_processes(device, "process_list", 0, infos, count,
                     [](const Process& found) { return nvmlProcessInfo_t{found.id}; });
  return status == NVML_ERROR_NOT_FOUND ? NVML_SUCCESS : status;
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t /*device*/, unsigned* count,
                                                      nvmlProcessInfo_t* /*infos*/) {
  *count = 0;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned* number) {
  return reply_with(device, "minor", number);
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimit(nvmlDevice_t device, unsigned* limit) {
  return reply(device, "limit", limit,
               [](const fake::Gpu& gpu) { return 1e3 * gpu.current("limit_watts"); });
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned* limit) {
  return nvmlDeviceGetPowerManagementLimit(device, limit);
}

// Only CodeCarbon, in benchmarks/peers.py, asks for this.
nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t /*device*/, nvmlComputeMode_t* mode) {
  *mode = NVML_COMPUTEMODE_DEFAULT;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimitConstraints(nvmlDevice_t device, unsigned* least,
                                                          unsigned* most) {
  *least = static_cast<unsigned>(1e3 * device->gpu->number("least_watts"));
  if (device->gpu->lacks("limit_range")) return NVML_ERROR_NOT_SUPPORTED;
  return reply(device, "limit", most,
               [](const fake::Gpu& gpu) { return 1e3 * gpu.number("most_watts"); });
}

nvmlReturn_t nvmlDeviceSetPowerManagementLimit(nvmlDevice_t device, unsigned limit) {
  const double watts = limit / 1e3;
  if (watts < device->gpu->number("least_watts") || watts > device->gpu->number("most_watts"))
    return NVML_ERROR_INVALID_ARGUMENT;
  return store(device, "limit_watts", watts);
}

nvmlReturn_t nvmlDeviceGetSupportedMemoryClocks(nvmlDevice_t device, unsigned* count,
                                                unsigned* clocks) {
  if (std::exchange(*count, 2) < 2) return NVML_ERROR_INSUFFICIENT_SIZE;
  clocks[0] = 405;  // The header promises no order.
  return reply_with(device, "memory_mhz", clocks + 1);
}

nvmlReturn_t nvmlDeviceGetSupportedGraphicsClocks(nvmlDevice_t device, unsigned memory,
                                                  unsigned* count, unsigned* clocks) {
  const fake::Gpu& gpu = *device->gpu;
  if (memory != gpu.number("memory_mhz")) return NVML_ERROR_NOT_FOUND;
  std::vector<unsigned> found;
  for (auto clock = static_cast<unsigned>(gpu.number("mhz")); clock >= gpu.number("least_mhz");
       clock -= 15)
    found.push_back(clock);
  if (std::exchange(*count, static_cast<unsigned>(found.size())) < found.size())
    return NVML_ERROR_INSUFFICIENT_SIZE;
  std::ranges::copy(found, clocks);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceSetGpuLockedClocks(nvmlDevice_t device, unsigned /*least*/, unsigned most) {
  std::this_thread::sleep_for(std::chrono::duration<double>(device->gpu->number("clock_delay")));
  return store(device, "locked_mhz", most);
}

nvmlReturn_t nvmlDeviceResetGpuLockedClocks(nvmlDevice_t device) {
  return store(device, "locked_mhz", 0);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* current, unsigned* pending) {
  *current = *pending = device->slices.empty() ? NVML_DEVICE_MIG_DISABLE : NVML_DEVICE_MIG_ENABLE;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t /*device*/, unsigned* count) {
  *count = 7;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t* slice) {
  if (device->gpu->lacks("slice_list")) return NVML_ERROR_NO_PERMISSION;
  if (index >= device->slices.size()) return NVML_ERROR_NOT_FOUND;
  *slice = &device->slices[index];
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t slice,
                                                          nvmlDevice_t* parent) {
  if (slice->slice < 0) return NVML_ERROR_INVALID_ARGUMENT;
  return nvmlDeviceGetHandleByUUID(slice->gpu->text("uuid").c_str(), parent);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

#pragma once

// The part of NVML's ABI that joulemark uses, declared here so that building needs no CUDA.
// tests/fakes/nvml_abi.cpp checks every line against NVIDIA's header.

#include <array>
#include <cstdint>
#include <memory>
#include <string>

namespace joulemark::detail::nvml {

using Status = int;
using Handle = struct Opaque*;

inline constexpr Status success = 0;
inline constexpr Status not_supported = 3;
inline constexpr Status no_permission = 4;
inline constexpr Status not_found = 6;
inline constexpr Status insufficient_size = 7;
inline constexpr Status driver_not_loaded = 9;
inline constexpr Status function_not_found = 13;
inline constexpr Status gpu_is_lost = 15;
inline constexpr Status reset_required = 16;
inline constexpr Status blocked_by_system = 17;
inline constexpr Status version_mismatch = 18;

inline constexpr unsigned field_average_power = 185;
inline constexpr unsigned field_instant_power = 186;
inline constexpr unsigned scope_gpu = 0;
inline constexpr unsigned scope_module = 1;
inline constexpr int clock_sm = 1;
inline constexpr int clock_memory = 2;
inline constexpr unsigned pascal = 4;
inline constexpr unsigned volta = 5;
inline constexpr unsigned turing = 6;
inline constexpr unsigned ampere = 7;
inline constexpr unsigned ada = 8;
inline constexpr unsigned hopper = 9;

enum ValueType : std::uint8_t { as_double, as_u32, as_ulong, as_u64, as_i64, as_i32, as_u16 };

struct Pci {
  std::array<char, 16> legacy_id;
  unsigned domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> bus_id;
};
static_assert(sizeof(Pci) == 68);

struct Field {
  unsigned id, scope;
  long long timestamp, latency;
  int type;
  Status status;
  std::uint64_t bits;  ///< A union, of which `type` names the live member.
};
static_assert(sizeof(Field) == 40);

struct Memory {
  unsigned long long total, free, used;
};
static_assert(sizeof(Memory) == 24);

struct MemoryV2 {
  unsigned version = 0x02000028;
  unsigned long long total = 0, reserved = 0, free = 0, used = 0;
};
static_assert(sizeof(MemoryV2) == 40);

struct Utilization {
  unsigned gpu, memory;
};
static_assert(sizeof(Utilization) == 8);

struct Temperature {
  unsigned version = 0x0100000C;
  int sensor = 0;
  int celsius = 0;
};
static_assert(sizeof(Temperature) == 12);

struct ProcessSample {
  unsigned process;
  unsigned long long timestamp;
  unsigned compute, memory, encoder, decoder;
};
static_assert(sizeof(ProcessSample) == 32);

struct ProcessInfo {
  unsigned long long timestamp;
  unsigned process, compute, memory, encoder, decoder, jpeg, optical_flow;
};
static_assert(sizeof(ProcessInfo) == 40);

struct ProcessInfos {
  unsigned version = 0x01000018;
  unsigned count = 0;
  unsigned long long since = 0;
  ProcessInfo* entries = nullptr;
};
static_assert(sizeof(ProcessInfos) == 24);

struct RunningProcess {
  unsigned process;
  unsigned long long memory;
  unsigned gpu_instance, compute_instance;
};
static_assert(sizeof(RunningProcess) == 24);

// Our name, NVML's symbol, and the parameters. Symbols carry their version suffix, because the
// plain names are older ABIs.
// clang-format off
#define JOULEMARK_NVML_FUNCTIONS(X)                                                      \
  X(init, nvmlInit_v2)                                                                   \
  X(shutdown, nvmlShutdown)                                                              \
  X(count, nvmlDeviceGetCount_v2, unsigned*)                                             \
  X(by_index, nvmlDeviceGetHandleByIndex_v2, unsigned, Handle*)                          \
  X(by_uuid, nvmlDeviceGetHandleByUUID, const char*, Handle*)                            \
  X(uuid, nvmlDeviceGetUUID, Handle, char*, unsigned)                                    \
  X(name, nvmlDeviceGetName, Handle, char*, unsigned)                                    \
  X(pci, nvmlDeviceGetPciInfo_v3, Handle, Pci*)                                          \
  X(architecture, nvmlDeviceGetArchitecture, Handle, unsigned*)                          \
  X(cores, nvmlDeviceGetNumGpuCores, Handle, unsigned*)                                  \
  X(energy, nvmlDeviceGetTotalEnergyConsumption, Handle, unsigned long long*)            \
  X(power, nvmlDeviceGetPowerUsage, Handle, unsigned*)                                   \
  X(fields, nvmlDeviceGetFieldValues, Handle, int, Field*)                               \
  X(memory, nvmlDeviceGetMemoryInfo, Handle, Memory*)                                    \
  X(memory_v2, nvmlDeviceGetMemoryInfo_v2, Handle, MemoryV2*)                            \
  X(utilization, nvmlDeviceGetUtilizationRates, Handle, Utilization*)                    \
  X(temperature, nvmlDeviceGetTemperature, Handle, int, unsigned*)                       \
  X(temperature_v, nvmlDeviceGetTemperatureV, Handle, Temperature*)                      \
  X(clock, nvmlDeviceGetClockInfo, Handle, int, unsigned*)                               \
  X(max_clock, nvmlDeviceGetMaxClockInfo, Handle, int, unsigned*)                        \
  X(clock_events, nvmlDeviceGetCurrentClocksEventReasons, Handle, unsigned long long*)   \
  X(throttling, nvmlDeviceGetCurrentClocksThrottleReasons, Handle, unsigned long long*)  \
  X(processes, nvmlDeviceGetProcessUtilization, Handle, ProcessSample*, unsigned*,       \
    unsigned long long)                                                                  \
  X(process_infos, nvmlDeviceGetProcessesUtilizationInfo, Handle, ProcessInfos*)         \
  X(computing, nvmlDeviceGetComputeRunningProcesses_v2, Handle, unsigned*,               \
    RunningProcess*)                                                                     \
  X(computing_v3, nvmlDeviceGetComputeRunningProcesses_v3, Handle, unsigned*,            \
    RunningProcess*)                                                                     \
  X(drawing, nvmlDeviceGetGraphicsRunningProcesses_v2, Handle, unsigned*,                \
    RunningProcess*)                                                                     \
  X(drawing_v3, nvmlDeviceGetGraphicsRunningProcesses_v3, Handle, unsigned*,             \
    RunningProcess*)                                                                     \
  X(serial, nvmlDeviceGetSerial, Handle, char*, unsigned)                                \
  X(enforced_limit, nvmlDeviceGetEnforcedPowerLimit, Handle, unsigned*)                  \
  X(minor_number, nvmlDeviceGetMinorNumber, Handle, unsigned*)                           \
  X(limit, nvmlDeviceGetPowerManagementLimit, Handle, unsigned*)                         \
  X(limit_range, nvmlDeviceGetPowerManagementLimitConstraints, Handle, unsigned*,        \
    unsigned*)                                                                           \
  X(set_limit, nvmlDeviceSetPowerManagementLimit, Handle, unsigned)                      \
  X(memory_clocks, nvmlDeviceGetSupportedMemoryClocks, Handle, unsigned*, unsigned*)     \
  X(clocks, nvmlDeviceGetSupportedGraphicsClocks, Handle, unsigned, unsigned*,           \
    unsigned*)                                                                           \
  X(lock_clock, nvmlDeviceSetGpuLockedClocks, Handle, unsigned, unsigned)                \
  X(unlock_clock, nvmlDeviceResetGpuLockedClocks, Handle)                                \
  X(mig_mode, nvmlDeviceGetMigMode, Handle, unsigned*, unsigned*)                        \
  X(mig_slots, nvmlDeviceGetMaxMigDeviceCount, Handle, unsigned*)                        \
  X(mig_by_index, nvmlDeviceGetMigDeviceHandleByIndex, Handle, unsigned, Handle*)        \
  X(mig_parent, nvmlDeviceGetDeviceHandleFromMigDeviceHandle, Handle, Handle*)
// clang-format on

/// A function that an older driver may lack.
template <class... Parameters>
struct Function {
  Status (*pointer)(Parameters...) = nullptr;

  Status operator()(Parameters... arguments) const {
    return pointer != nullptr ? pointer(arguments...) : function_not_found;
  }
};

/// The library, initialized for as long as this object lives.
class Api {
 public:
  Api();
  ~Api();
  Api(const Api&) = delete;
  Api& operator=(const Api&) = delete;

  /// The loader's message if the library is missing.
  [[nodiscard]] const std::string& load_error() const { return load_error_; }
  [[nodiscard]] Status init_status() const { return init_status_; }
  [[nodiscard]] std::string describe(Status status) const;

#define JOULEMARK_NVML_MEMBER(member, symbol, ...) Function<__VA_ARGS__> member;
  JOULEMARK_NVML_FUNCTIONS(JOULEMARK_NVML_MEMBER)
#undef JOULEMARK_NVML_MEMBER

 private:
  const char* (*error_string_)(Status) = nullptr;
  std::string load_error_;
  Status init_status_ = function_not_found;
};

using SharedApi = std::shared_ptr<const Api>;

/// The result of `Api::uuid`, `Api::name` or `Api::serial`; empty on failure.
std::string text_of(const Function<Handle, char*, unsigned>& function, Handle handle);

}  // namespace joulemark::detail::nvml

// Compiles only if joulemark's own declarations of NVML agree with NVIDIA's header.

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <cstddef>
#include <type_traits>

#include "devices/nvml_api.h"
#include "model/device.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace {

namespace ours = joulemark::detail::nvml;

/// Our type for one of NVIDIA's.
template <class Type>
struct Ours {
  using type = std::conditional_t<std::is_enum_v<Type>, int, Type>;
  static_assert(sizeof(type) == sizeof(Type));
};
template <class Type>
struct Ours<Type*> {
  using type = Ours<Type>::type*;
};

#define SAME_TYPE(theirs, mine) \
  template <>                   \
  struct Ours<theirs> {         \
    using type = ours::mine;    \
  };                            \
  static_assert(sizeof(theirs) == sizeof(ours::mine) && alignof(theirs) == alignof(ours::mine))
SAME_TYPE(nvmlDevice_t, Handle);
SAME_TYPE(nvmlPciInfo_t, Pci);
SAME_TYPE(nvmlFieldValue_t, Field);
SAME_TYPE(nvmlMemory_t, Memory);
SAME_TYPE(nvmlMemory_v2_t, MemoryV2);
SAME_TYPE(nvmlUtilization_t, Utilization);
SAME_TYPE(nvmlTemperature_t, Temperature);
SAME_TYPE(nvmlProcessUtilizationSample_t, ProcessSample);
SAME_TYPE(nvmlProcessUtilizationInfo_v1_t, ProcessInfo);
SAME_TYPE(nvmlProcessesUtilizationInfo_t, ProcessInfos);
SAME_TYPE(nvmlProcessInfo_t, RunningProcess);

#define SAME_PLACE(theirs, their_field, my_field) \
  static_assert(offsetof(theirs, their_field) == offsetof(Ours<theirs>::type, my_field))
SAME_PLACE(nvmlPciInfo_t, domain, domain);
SAME_PLACE(nvmlPciInfo_t, bus, bus);
SAME_PLACE(nvmlPciInfo_t, device, device);
SAME_PLACE(nvmlFieldValue_t, scopeId, scope);
SAME_PLACE(nvmlFieldValue_t, valueType, type);
SAME_PLACE(nvmlFieldValue_t, nvmlReturn, status);
SAME_PLACE(nvmlFieldValue_t, value, bits);
SAME_PLACE(nvmlMemory_t, used, used);
SAME_PLACE(nvmlMemory_v2_t, used, used);
SAME_PLACE(nvmlUtilization_t, gpu, gpu);
SAME_PLACE(nvmlTemperature_t, sensorType, sensor);
SAME_PLACE(nvmlTemperature_t, temperature, celsius);
SAME_PLACE(nvmlProcessUtilizationSample_t, timeStamp, timestamp);
SAME_PLACE(nvmlProcessUtilizationSample_t, smUtil, compute);
SAME_PLACE(nvmlProcessUtilizationInfo_v1_t, pid, process);
SAME_PLACE(nvmlProcessUtilizationInfo_v1_t, smUtil, compute);
SAME_PLACE(nvmlProcessesUtilizationInfo_t, processSamplesCount, count);
SAME_PLACE(nvmlProcessesUtilizationInfo_t, lastSeenTimeStamp, since);
SAME_PLACE(nvmlProcessesUtilizationInfo_t, procUtilArray, entries);
SAME_PLACE(nvmlProcessInfo_t, pid, process);

template <class... Parameters>
ours::Function<typename Ours<Parameters>::type...> translated(nvmlReturn_t (*)(Parameters...));

#define SAME_SIGNATURE(member, symbol, ...) \
  static_assert(std::is_same_v<decltype(translated(symbol)), decltype(ours::Api::member)>);
JOULEMARK_NVML_FUNCTIONS(SAME_SIGNATURE)

#define SAME_VALUE(theirs, mine) static_assert(static_cast<long>(theirs) == static_cast<long>(mine))
SAME_VALUE(NVML_SUCCESS, ours::success);
SAME_VALUE(NVML_ERROR_NOT_SUPPORTED, ours::not_supported);
SAME_VALUE(NVML_ERROR_NO_PERMISSION, ours::no_permission);
SAME_VALUE(NVML_ERROR_NOT_FOUND, ours::not_found);
SAME_VALUE(NVML_ERROR_INSUFFICIENT_SIZE, ours::insufficient_size);
SAME_VALUE(NVML_ERROR_DRIVER_NOT_LOADED, ours::driver_not_loaded);
SAME_VALUE(NVML_ERROR_FUNCTION_NOT_FOUND, ours::function_not_found);
SAME_VALUE(NVML_ERROR_GPU_IS_LOST, ours::gpu_is_lost);
SAME_VALUE(NVML_ERROR_RESET_REQUIRED, ours::reset_required);
SAME_VALUE(NVML_ERROR_OPERATING_SYSTEM, ours::blocked_by_system);
SAME_VALUE(NVML_ERROR_LIB_RM_VERSION_MISMATCH, ours::version_mismatch);
SAME_VALUE(NVML_FI_DEV_POWER_AVERAGE, ours::field_average_power);
SAME_VALUE(NVML_FI_DEV_POWER_INSTANT, ours::field_instant_power);
SAME_VALUE(NVML_POWER_SCOPE_GPU, ours::scope_gpu);
SAME_VALUE(NVML_POWER_SCOPE_MODULE, ours::scope_module);
SAME_VALUE(NVML_CLOCK_SM, ours::clock_sm);
SAME_VALUE(NVML_CLOCK_MEM, ours::clock_memory);
SAME_VALUE(NVML_TEMPERATURE_GPU, ours::Temperature{}.sensor);
SAME_VALUE(NVML_DEVICE_ARCH_PASCAL, ours::pascal);
SAME_VALUE(NVML_DEVICE_ARCH_VOLTA, ours::volta);
SAME_VALUE(NVML_DEVICE_ARCH_TURING, ours::turing);
SAME_VALUE(NVML_DEVICE_ARCH_AMPERE, ours::ampere);
SAME_VALUE(NVML_DEVICE_ARCH_ADA, ours::ada);
SAME_VALUE(NVML_DEVICE_ARCH_HOPPER, ours::hopper);
SAME_VALUE(NVML_VALUE_TYPE_DOUBLE, ours::as_double);
SAME_VALUE(NVML_VALUE_TYPE_UNSIGNED_INT, ours::as_u32);
SAME_VALUE(NVML_VALUE_TYPE_SIGNED_INT, ours::as_i32);
SAME_VALUE(NVML_VALUE_TYPE_UNSIGNED_SHORT, ours::as_u16);
SAME_VALUE(nvmlProcessesUtilizationInfo_v1, ours::ProcessInfos{}.version);
SAME_VALUE(nvmlMemory_v2, ours::MemoryV2{}.version);
SAME_VALUE(nvmlTemperature_v1, ours::Temperature{}.version);
SAME_VALUE(nvmlClocksEventReasonSwPowerCap | nvmlClocksThrottleReasonHwSlowdown |
               nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown |
               nvmlClocksThrottleReasonHwPowerBrakeSlowdown,
           joulemark::detail::throttling_bits);

}  // namespace

#pragma once

#include <dlfcn.h>

#include <array>
#include <cstddef>

namespace joulemark::detail::beacon {

/// The part of CUDA's driver API that beacons need, as in cuda.h.
struct Driver {
  using Status = int;
  using Context = struct OpaqueContext*;
  using Event = struct OpaqueEvent*;
  using Stream = struct OpaqueStream*;

  static constexpr Status success = 0;
  static constexpr Status not_ready = 600;
  static constexpr Status capture_implicit = 906;
  static constexpr int capture_mode_relaxed = 2;
  /// The legacy default stream, on which PyTorch works unless it is told otherwise.
  static constexpr std::nullptr_t default_stream = nullptr;

  /// From the driver that this process has loaded already. False if any function is missing.
  bool load() {
    void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    const auto find = [&]<class Function>(Function& function, const char* name) {
      function = reinterpret_cast<Function>(dlsym(library, name));
      return function != nullptr;
    };
    return library != nullptr && find(device_count, "cuDeviceGetCount") &&
           find(device, "cuDeviceGet") && find(uuid, "cuDeviceGetUuid") &&
           find(context_state, "cuDevicePrimaryCtxGetState") &&
           find(retain_context, "cuDevicePrimaryCtxRetain") && find(context_id, "cuCtxGetId") &&
           find(set_context, "cuCtxSetCurrent") &&
           find(exchange_capture_mode, "cuThreadExchangeStreamCaptureMode") &&
           find(is_capturing, "cuStreamIsCapturing") && find(query_stream, "cuStreamQuery") &&
           find(create_event, "cuEventCreate") && find(record_event, "cuEventRecord") &&
           find(query_event, "cuEventQuery") && find(elapsed, "cuEventElapsedTime");
  }

  Status (*device_count)(int*);
  Status (*device)(int*, int);
  /// Of a MIG instance, this version gives its card's, as joulemark names it.
  Status (*uuid)(std::array<unsigned char, 16>*, int);
  Status (*context_state)(int, unsigned*, int*);
  Status (*retain_context)(Context*, int);
  Status (*context_id)(Context, unsigned long long*);  ///< Since CUDA 12.0.
  Status (*set_context)(Context);
  Status (*exchange_capture_mode)(int*);
  Status (*is_capturing)(Stream, int*);
  Status (*query_stream)(Stream);
  Status (*create_event)(Event*, unsigned);
  Status (*record_event)(Event, Stream);
  Status (*query_event)(Event);
  Status (*elapsed)(float*, Event, Event);
};

}  // namespace joulemark::detail::beacon

#include "devices/cuda_order.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"

namespace joulemark::detail::inline devices_folder {
namespace {

/// Small enough to cross a pipe in one piece.
struct CudaDevices {
  int count = 0;
  std::array<Uuid, 64> uuids{};
};

template <class... Arguments>
bool call_cuda(void* library, const char* symbol, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, symbol));
  return function != nullptr && function(arguments...) == 0;
}

/// Fails unless CUDA is initialized.
bool list_devices(void* library, CudaDevices& devices) {
  if (!call_cuda(library, "cuDeviceGetCount", &devices.count)) return false;
  devices.count = std::min(devices.count, static_cast<int>(devices.uuids.size()));
  for (int ordinal = 0; ordinal < devices.count; ++ordinal) {
    int device = 0;
    // The first version of this call names a MIG slice's parent, which has the sensor.
    if (!call_cuda(library, "cuDeviceGet", &device, ordinal) ||
        !call_cuda(library, "cuDeviceGetUuid", &devices.uuids.at(ordinal), device)) {
      return false;
    }
  }
  return true;
}

bool list_in_child(CudaDevices& devices) {
  Pipe pipe = open_pipe();
  const File& reader = pipe.reader;
  File& writer = pipe.writer;
  if (!reader) return false;
  const SignalBlock block;
  const pid_t child = fork();
  if (child == 0) {
    void* library = dlopen("libcuda.so.1", RTLD_LAZY);
    if (library != nullptr && call_cuda(library, "cuInit", 0U) && list_devices(library, devices)) {
      write_fully(writer.descriptor(), {reinterpret_cast<const char*>(&devices), sizeof devices});
    }
    _exit(0);
  }
  if (child < 0) return false;
  writer = File();
  constexpr int patience_ms = 20'000;
  pollfd ready{.fd = reader.descriptor(), .events = POLLIN};
  const bool responded = poll(&ready, 1, patience_ms) == 1;
  if (!responded) kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  return responded && read(reader.descriptor(), &devices, sizeof devices) == sizeof devices;
}

}  // namespace

std::string uuid_text(const Uuid& uuid) {
  std::string result = "GPU";
  for (std::size_t i = 0; i < uuid.size(); ++i) {
    const bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    result += text("{}{:02x}", dash ? "-" : "", uuid.at(i));
  }
  return result;
}

std::optional<std::vector<std::string>> ask_cuda_for_order() {
  CudaDevices devices;
  void* loaded = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if ((loaded == nullptr || !list_devices(loaded, devices)) && !list_in_child(devices)) {
    return std::nullopt;
  }
  std::vector<std::string> uuids(devices.count);
  for (std::size_t i = 0; i < uuids.size(); ++i) uuids[i] = uuid_text(devices.uuids.at(i));
  return uuids;
}

}  // namespace joulemark::detail::inline devices_folder

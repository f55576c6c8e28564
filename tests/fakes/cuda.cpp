// A libcuda.so.1 for tests, over the GPUs of FAKE_NVML. It orders them by `cuda_speed`, and a
// kernel raises the true power of the first to `high_watts` for 20 ms.

#include <cstring>
#include <thread>

#include "fake_cuda.h"

namespace {

constexpr int not_initialized = 3;
constexpr int no_device = 100;

}  // namespace

using fake::visible;

std::vector<const fake::Gpu*>& fake::visible() {
  static auto* const gpus = new std::vector<const fake::Gpu*>;
  return *gpus;
}

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

int cuInit(unsigned /*flags*/) {
  fake::inject();
  static const auto* const all = new std::deque(fake::gpus_from_environment());
  std::vector<const fake::Gpu*> gpus;
  for (const fake::Gpu& gpu : *all) {
    if (!gpu.lacks("cuda")) gpus.push_back(&gpu);
  }
  std::ranges::stable_sort(gpus, std::greater{},
                           [](const auto* gpu) { return gpu->number("cuda_speed"); });
  visible() = gpus;
  if (const char* list = std::getenv("CUDA_VISIBLE_DEVICES")) {
    visible().clear();
    std::istringstream entries(list);
    for (std::size_t index = 0; entries >> index && index < gpus.size(); entries.ignore()) {
      visible().push_back(gpus[index]);
    }
  }
  return visible().empty() ? no_device : 0;
}

int cuDeviceGetCount(int* count) {
  *count = static_cast<int>(visible().size());
  return visible().empty() ? not_initialized : 0;
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return 0;
}

int cuDeviceGetUuid(unsigned char* uuid, int device) {
  std::string digits = visible().at(device)->text("uuid").substr(4);
  std::erase(digits, '-');
  for (std::size_t i = 0; i < 16; ++i) {
    uuid[i] = static_cast<unsigned char>(std::stoi(digits.substr(2 * i, 2), nullptr, 16));
  }
  return 0;
}

int cuLaunchKernel() {
  const fake::Gpu& gpu = *visible().front();
  gpu.set_load(gpu.number("high_watts"));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  gpu.set_load(gpu.number("watts"));
  return 0;
}

// Their arguments do not matter here.
int cuCtxSetCurrent() { return 0; }
int cuModuleLoadData() { return 0; }
int cuModuleGetFunction() { return 0; }
int cuMemAlloc_v2() { return 0; }
int cuCtxSynchronize() { return 0; }
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

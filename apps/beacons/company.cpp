#include "company.h"

#include <link.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace joulemark::detail::beacon {
namespace {

constexpr std::array other_libraries{"/numba/",     "/cupy",    "/pycuda/",     "/warp/",
                                     "/taichi/",    "/jaxlib/", "/tensorflow/", "/onnxruntime/",
                                     "/libnvinfer", "/libcudf"};

struct Company {
  bool has_pytorch = false;
  bool has_others = false;
};

int note_library(dl_phdr_info* library, std::size_t /*size*/, void* result) {
  const auto is_named = [&](const char* part) {
    return std::strstr(library->dlpi_name, part) != nullptr;
  };
  auto& company = *static_cast<Company*>(result);
  company.has_pytorch = company.has_pytorch || is_named("/libc10_cuda.so");
  company.has_others = company.has_others || std::ranges::any_of(other_libraries, is_named);
  return 0;
}

// A child that was forked during the listing could never take the loader's lock again.
pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;
pthread_once_t once = PTHREAD_ONCE_INIT;
void lock() { pthread_mutex_lock(&listing); }
void unlock() { pthread_mutex_unlock(&listing); }

}  // namespace

bool is_pytorch_alone() {
  pthread_once(&once, [] { pthread_atfork(lock, unlock, unlock); });
  Company company;
  lock();
  dl_iterate_phdr(note_library, &company);
  unlock();
  return company.has_pytorch && !company.has_others;
}

}  // namespace joulemark::detail::beacon

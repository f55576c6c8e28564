#include "devices/nvml_api.h"

#include <dlfcn.h>

#include "base/text.h"

namespace joulemark::detail::nvml {
namespace {

template <class Pointer>
void resolve(void* library, const char* symbol, Pointer& pointer) {
  pointer = reinterpret_cast<Pointer>(dlsym(library, symbol));
}

}  // namespace

Api::Api() {
  // Never closed: the driver's own threads may still be running its code.
  void* library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    load_error_ = dlerror();
    library = dlopen("/usr/lib/wsl/lib/libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr) return;
    load_error_.clear();
  }
#define JOULEMARK_NVML_RESOLVE(member, symbol, ...) resolve(library, #symbol, (member).pointer);
  JOULEMARK_NVML_FUNCTIONS(JOULEMARK_NVML_RESOLVE)
#undef JOULEMARK_NVML_RESOLVE
  resolve(library, "nvmlErrorString", error_string_);
  init_status_ = init();
}

Api::~Api() {
  if (init_status_ == success) shutdown();
}

std::string Api::describe(Status status) const {
  const char* words = error_string_ != nullptr ? error_string_(status) : nullptr;
  return text("{} (NVML error {})", words != nullptr ? words : "failure", status);
}

std::string text_of(const Function<Handle, char*, unsigned>& function, Handle handle) {
  std::array<char, 97> buffer{};
  return function(handle, buffer.data(), buffer.size() - 1) == success ? buffer.data() : "";
}

}  // namespace joulemark::detail::nvml

#pragma once

#include "fake_gpu.h"

namespace fake {

/// By ordinal, once CUDA has started.
std::vector<const Gpu*>& visible();
/// Loads the library of CUDA_INJECTION64_PATH, as the driver does when it starts.
void inject();

}  // namespace fake

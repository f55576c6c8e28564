#pragma once

namespace joulemark::detail::beacon {

/// Whether this process has loaded PyTorch, and no other library that is known to drive CUDA.
///
/// PyTorch never resets a device, which would destroy the beacons' events while they are in use.
/// Nor does it use blocking streams, which beacons would make wait for each other, and whose
/// captures they would spoil. The others may do both.
bool is_pytorch_alone();

}  // namespace joulemark::detail::beacon

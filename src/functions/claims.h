#pragma once

#include <string>
#include <vector>

#include "functions/activity.h"

namespace joulemark::detail::inline functions_folder {

/// A stack's right to a device's energy for some time. Claims that overlap share it by weight.
struct Claim : Stay {
  float weight = 1;
  bool launched = false;  ///< Beacons say that this is when the stack's work ran.
};

/// The claims of each thread, in order.
using Claims = std::vector<std::vector<Claim>>;

/// Claims that weigh less than this together get only that part of the energy. So a thread that
/// mostly waits is not charged for an idle CPU, and one that runs gets all of it despite noise.
inline constexpr double full_weight = 0.75;

/// The fit takes a thread with less weight than this to be idle.
inline constexpr float least_weight = 0.25;

/// By the CPUs that each thread kept busy.
Claims cpu_claims(const std::vector<ThreadActivity>& threads);

/// At each moment, of the processes that use this GPU, the threads that are likeliest to feed it.
Claims leading_claims(const std::vector<ThreadActivity>& threads, const std::string& gpu);

/// Whether the functions with those `leading` claims waited for the work that they launched.
bool launches_block(const std::vector<ThreadActivity>& threads, const std::string& gpu,
                    const Claims& leading);
/// Kernels may overlap.
void add_kernel_claims(const std::vector<Stay>& kernels, Claims& claims);

}  // namespace joulemark::detail::inline functions_folder

#pragma once

#include <cstdint>
#include <optional>

#include "devices/sensor.h"
#include "joulemark/error.h"

namespace joulemark::detail::inline devices_folder {

/// Changes one GPU's settings, which outlive this process. Use it only through a Lease, which puts
/// them back. Each function throws Error on failure.
class GpuControl {
 public:
  struct Limits {
    Watts current;
    Watts least;
    Watts most;
  };

  struct ClockState {
    /// Whether somebody has set the clock. NVIDIA's driver can show a lock, but never rule one out.
    enum class Lock : std::uint8_t { none, shown, unknown };

    Lock lock = Lock::unknown;
    int megahertz = 0;  ///< At this moment.
  };

  virtual ~GpuControl() = default;
  /// The same in every process and container: a UUID, or a PCI address.
  [[nodiscard]] virtual std::string key() const = 0;
  /// The file that a process opens to use this GPU. Empty on a system that has none for each GPU.
  [[nodiscard]] virtual Path device_file() const = 0;

  [[nodiscard]] virtual Limits limits() const = 0;
  virtual void set_limit(Watts limit) = 0;
  /// Those that it can be locked at, in MHz, highest first. There is at least one.
  [[nodiscard]] virtual std::vector<int> clocks() const = 0;
  [[nodiscard]] virtual ClockState clock_state() const = 0;
  virtual void lock_clock(int megahertz) = 0;
  /// The driver chooses again. `highest` is the first of the clocks, from before they were locked.
  virtual void unlock_clock(std::optional<int> highest) = 0;

  /// The processes that compute on it, by their ids on the host. None if the driver does not tell.
  /// It does not throw.
  [[nodiscard]] virtual std::vector<int> processes() const = 0;
};

struct DrmCard;
std::shared_ptr<GpuControl> amd_control(const DrmCard& card);

}  // namespace joulemark::detail::inline devices_folder

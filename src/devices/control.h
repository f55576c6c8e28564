#pragma once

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

  virtual ~GpuControl() = default;
  /// The same in every process and container: a UUID, or a PCI address.
  [[nodiscard]] virtual std::string key() const = 0;
  /// The file that a process opens to use this GPU. Empty on a system that has none for each GPU.
  [[nodiscard]] virtual Path device_file() const = 0;

  [[nodiscard]] virtual Limits limits() const = 0;
  virtual void set_limit(Watts limit) = 0;
  /// Those that it can be locked at, in MHz, highest first. There is at least one.
  [[nodiscard]] virtual std::vector<int> clocks() const = 0;
  /// Without a clock, the driver chooses again. No driver tells whether a clock is locked.
  virtual void lock_clock(std::optional<int> megahertz) = 0;
};

struct DrmCard;
std::shared_ptr<GpuControl> amd_control(const DrmCard& card);

}  // namespace joulemark::detail::inline devices_folder

#pragma once

#include "devices/control.h"
#include "wire/link.h"

namespace joulemark::detail::inline control_folder {

/// The client's side of the lease of some GPUs, from joulemarkd or else from a guardian. However
/// this process ends, their settings go back. Its functions throw Error.
class LeaseClient {
 public:
  enum class Setting : std::uint8_t { limit, clock };
  /// In watts, or MHz.
  struct Grant {
    int found = 0;  ///< The limit that was there, which is always allowed; or the highest clock.
    int least = 0;
    int most = 0;
  };

  /// Takes the leases, and sets what it `found`.
  LeaseClient(std::vector<std::shared_ptr<GpuControl>> gpus, Setting setting,
              const std::function<File()>& start_guardian);

  /// One for each GPU.
  [[nodiscard]] const std::vector<Grant>& grants() const { return grants_; }
  /// Gives each GPU the nearest limit that it is granted.
  void set_limit(Watts limit);
  void set_clock(int megahertz);
  /// False if somebody else has changed a limit since, as a daemon that restarts does.
  [[nodiscard]] bool limit_stands() const;
  /// Returns once the settings are back.
  void release();

 private:
  void take_from(Link link);
  Grant take_limit(std::size_t gpu);
  Grant take_clock(std::size_t gpu);
  void change(Request::Verb verb, std::size_t gpu, int amount);
  [[nodiscard]] int watts_for(std::size_t gpu) const;
  nlohmann::json ask(Request::Verb verb, std::size_t gpu, int amount = 0);

  std::vector<std::shared_ptr<GpuControl>> gpus_;
  Setting setting_;
  std::optional<Link> link_;
  bool from_daemon_ = false;
  std::vector<Grant> grants_;
  Watts limit_{1e9};
};

}  // namespace joulemark::detail::inline control_folder

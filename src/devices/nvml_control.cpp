#include <cmath>
#include <set>

#include "base/text.h"
#include "devices/control.h"
#include "devices/nvml_sensors.h"

namespace joulemark::detail::nvml {
namespace {

class Control final : public GpuControl {
 public:
  Control(SharedApi api, std::string uuid) : api_(std::move(api)), uuid_(std::move(uuid)) {}

  [[nodiscard]] std::string key() const override { return uuid_; }

  [[nodiscard]] Path device_file() const override {
    if (!path_exists("/dev/nvidiactl")) return {};  // As under WSL.
    unsigned number = 0;
    check(api_->minor_number(handle(), &number), "find the device file");
    return text("/dev/nvidia{}", number);
  }

  [[nodiscard]] Limits limits() const override {
    unsigned current = 0;
    unsigned least = 0;
    unsigned most = 0;
    check(api_->limit(handle(), &current), "read the power limit");
    check(api_->limit_range(handle(), &least, &most), "read the range of power limits");
    return {{current / 1e3}, {least / 1e3}, {most / 1e3}};
  }

  void set_limit(Watts limit) override {
    check(api_->set_limit(handle(), static_cast<unsigned>(std::lround(limit.value * 1e3))),
          "set the power limit");
  }

  [[nodiscard]] std::vector<int> clocks() const override {
    const unsigned memory =
        listed([&](auto... list) { return api_->memory_clocks(handle(), list...); }).front();
    return listed([&](auto... list) { return api_->clocks(handle(), memory, list...); });
  }

  [[nodiscard]] ClockState clock_state() const override {
    constexpr unsigned long long set_by_somebody = 0x2;
    unsigned megahertz = 0;
    check(api_->clock(handle(), clock_sm, &megahertz), "read the clock");
    unsigned long long reasons = 0;
    if (api_->clock_events(handle(), &reasons) != success &&
        api_->throttling(handle(), &reasons) != success)
      return {ClockState::Lock::unknown, static_cast<int>(megahertz)};
    // A busy GPU that nothing holds back comes much nearer to its highest clock than this.
    Utilization use{};
    unsigned highest = 0;
    const bool held_low =
        reasons == 0 && api_->utilization(handle(), &use) == success && use.gpu >= 50 &&
        api_->max_clock(handle(), clock_sm, &highest) == success && megahertz < 0.8 * highest;
    return {held_low || (reasons & set_by_somebody) != 0 ? ClockState::Lock::shown
                                                         : ClockState::Lock::unknown,
            static_cast<int>(megahertz)};
  }

  void lock_clock(int megahertz) override {
    check(api_->lock_clock(handle(), megahertz, megahertz), "set the clock");
  }
  void unlock_clock(std::optional<int> /*highest*/) override {
    check(api_->unlock_clock(handle()), "set the clock");
  }

  [[nodiscard]] std::vector<int> processes() const override {
    Handle found{};
    std::vector<int> ids;
    if (api_->by_uuid(uuid_.c_str(), &found) == success) add_computing(*api_, found, ids);
    return ids;
  }

 private:
  /// Looked up each time, because a card that was lost comes back under a new one.
  [[nodiscard]] Handle handle() const {
    Handle found{};
    check(api_->by_uuid(uuid_.c_str(), &found), "reach the card");
    return found;
  }

  template <class Query>
  [[nodiscard]] std::vector<int> listed(Query query) const {
    std::array<unsigned, 1024> found{};
    unsigned count = found.size();
    const Status status = query(&count, found.data());
    check(status == success && count == 0 ? not_supported : status, "list the clocks");
    const std::set<int, std::greater<>> sorted(found.begin(), found.begin() + count);
    return {sorted.begin(), sorted.end()};
  }

  void check(Status status, const char* action) const {
    if (status == success) return;
    throw Error(
        text("cannot {} of {}: {}", action, uuid_, api_->describe(status)),
        status == no_permission
            ? "It takes root, and in a container CAP_SYS_ADMIN; or ask an administrator to install "
              "joulemarkd"
            : "Check `nvidia-smi -q -d POWER,CLOCK`; laptop and virtual GPUs allow no settings");
  }

  SharedApi api_;
  std::string uuid_;
};

}  // namespace

std::shared_ptr<GpuControl> control_of(const SharedApi& api, const std::string& uuid) {
  return std::make_shared<Control>(api, uuid);
}

}  // namespace joulemark::detail::nvml

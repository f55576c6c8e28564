#include <fcntl.h>

#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "devices/attribute.h"
#include "devices/control.h"
#include "devices/drm.h"

namespace joulemark::detail::inline devices_folder {
namespace {

class AmdControl final : public GpuControl {
 public:
  explicit AmdControl(DrmCard card) : card_(std::move(card)) {}

  [[nodiscard]] std::string key() const override { return card_.address(); }

  [[nodiscard]] Path device_file() const override {
    const auto nodes = list_folder(card_.device / "drm", "renderD");
    if (nodes.empty())
      throw Error(text("the GPU at {} has no render node", key()), "Check its driver");
    // A real card has its file, even where a sandbox hides that from this process.
    const bool has_file = path_exists("/dev/dri") || is_kernels_own(File(card_.device, O_RDONLY));
    return has_file ? "/dev/dri" / nodes.front().filename() : Path();
  }

  [[nodiscard]] Limits limits() const override {
    return {watts_in("power1_cap"), watts_in("power1_cap_min"), watts_in("power1_cap_max")};
  }

  void set_limit(Watts limit) override {
    const File file(card_.hwmon / "power1_cap", O_WRONLY | O_TRUNC);
    const int code =
        file ? write_fully(file.descriptor(), text("{}\n", std::llround(limit.value * 1e6)))
             : errno;
    if (code == 0) return;
    throw SystemError(code, text("cannot set the power limit of the GPU at {}", key()),
                      code == EACCES || code == EROFS
                          ? "It takes root; or ask an administrator to install joulemarkd"
                          : "Virtual GPUs allow no settings");
  }

  [[nodiscard]] std::vector<int> clocks() const override { refuse_clocks(); }

  void lock_clock(std::optional<int> megahertz) override {
    if (megahertz) refuse_clocks();
  }

 private:
  [[noreturn]] static void refuse_clocks() {
    throw Error("clocks can be set only on NVIDIA GPUs", "Use a power limit");
  }

  [[nodiscard]] Watts watts_in(const char* name) const {
    const Reading reading = integer_reader(card_.hwmon / name)();
    if (!reading.ok()) throw Error(reading.error, "This GPU has no power limit to set");
    return {static_cast<double>(reading.value) / 1e6};
  }

  DrmCard card_;
};

}  // namespace

std::shared_ptr<GpuControl> amd_control(const DrmCard& card) {
  return std::make_shared<AmdControl>(card);
}

}  // namespace joulemark::detail::inline devices_folder

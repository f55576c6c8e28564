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
    store(card_.hwmon / "power1_cap", text("{}", std::llround(limit.value * 1e6)), "power limit");
  }

  [[nodiscard]] std::vector<int> clocks() const override {
    constexpr int spacing = 5;  // The driver takes any.
    const std::vector<int> range = clock_range();
    std::vector<int> all;
    for (int megahertz = range[1]; megahertz >= std::max(range[0], spacing); megahertz -= spacing)
      all.push_back(megahertz);
    return all;
  }

  [[nodiscard]] ClockState clock_state() const override {
    const Reading hertz = integer_reader(card_.hwmon / "freq1_input")();
    if (!hertz.ok()) throw Error(hertz.error, "Use a power limit");
    return {read_word(level_file()) == "auto" ? ClockState::Lock::none : ClockState::Lock::shown,
            static_cast<int>(hertz.value / 1'000'000)};
  }

  // It lowers the top of the range within which the driver chooses.
  void lock_clock(int megahertz) override {
    if (read_word(level_file()) != "manual") store(level_file(), "manual", "clock");
    store(range_file(), text("s 1 {}", megahertz), "clock");
    store(range_file(), "c", "clock");
  }

  // The driver's own reset would also drop the voltages that the owner may have set.
  void unlock_clock(std::optional<int> highest) override {
    if (read_word(level_file()) != "manual") return;
    if (highest) lock_clock(*highest);
    store(level_file(), "auto", "clock");
  }

  [[nodiscard]] std::vector<int> processes() const override {
    const Path kfd = card_.sysfs / "class/kfd/kfd";
    std::vector<int> found;
    for (const Path& node : list_folder(kfd / "topology/nodes")) {
      const std::string minor = field_of(read_word(node / "properties"), "drm_render_minor");
      if (!path_exists(card_.device / "drm" / ("renderD" + minor))) continue;
      // A process has such a file for every GPU that it can see.
      const std::string memory = "vram_" + read_word(node / "gpu_id");
      for (const Path& process : list_folder(kfd / "proc")) {
        const auto id = number_after(process.filename().native(), "");
        if (id && parse_integer(read_word(process / memory)) > 0) found.push_back(*id);
      }
    }
    return found;
  }

 private:
  [[nodiscard]] Path level_file() const {
    return card_.device / "power_dpm_force_performance_level";
  }
  [[nodiscard]] Path range_file() const { return card_.device / "pp_od_clk_voltage"; }

  /// The least and the most, from lines such as "0: 500Mhz" under the first heading.
  [[nodiscard]] std::vector<int> clock_range() const {
    const std::vector<std::string> lines = split(lower(read_word(range_file())), '\n');
    std::vector<int> range;
    for (std::size_t index = 1; index < lines.size(); ++index) {
      const std::string value = field_of(lines[index], text("{}:", index - 1));
      const auto megahertz = number_after(value.substr(0, value.find("mhz")), "");
      if (!megahertz) break;
      range.push_back(*megahertz);
    }
    if (range.size() == 2 && range[0] < range[1] &&
        (lines[0].starts_with("od_sclk:") || lines[0].starts_with("gfxclk:")))
      return range;
    throw Error(text("the GPU at {} has no range of clocks to set", key()),
                "Use a power limit; a Radeon has such a range only with overdrive turned on");
  }

  void store(const Path& path, const std::string& line, const char* setting) const {
    const File file(path, O_WRONLY | O_TRUNC);
    const int code = file ? write_fully(file.descriptor(), line + "\n") : errno;
    if (code == 0) return;
    throw SystemError(code, text("cannot set the {} of the GPU at {}", setting, key()),
                      code == EACCES || code == EROFS
                          ? "It takes root; or ask an administrator to install joulemarkd"
                          : "Virtual GPUs allow no settings");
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

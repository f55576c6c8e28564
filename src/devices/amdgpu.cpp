#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "devices/amd_metrics.h"
#include "devices/attribute.h"
#include "devices/backends.h"
#include "devices/control.h"
#include "devices/drm.h"
#include "devices/visibility.h"

namespace joulemark::detail::inline devices_folder {
namespace {

Sensor amd_power(const Path& path) {
  Sensor sensor = file_sensor(path, {.quantity = Quantity::power, .scale = 1e-6});
  sensor.read = [read = std::move(sensor.read), path] {
    // Firmware says "unavailable" with all ones in 16 or 32 bits, before or after scaling to µW.
    constexpr std::int64_t all_ones_in_watts = 0xFFFF * std::int64_t{1'000'000};
    Reading reading = read();
    if (reading.value == 0xFFFF || reading.value == 0xFFFFFFFF ||
        reading.value >= all_ones_in_watts) {
      return Reading::failure(text("{}: holds the code for 'unavailable'", path.native()));
    }
    return reading;
  };
  return sensor;
}

Device amd_device(const DrmCard& card, int number) {
  const bool asleep = card.asleep();
  const std::string product = asleep ? "" : read_word(card.device / "product_name");
  Device device = make_device(text("gpu:{}", number), product.empty() ? "AMD GPU" : product);
  if (const std::string id = read_word(card.device / "unique_id"); !id.empty()) {
    device.info.uuid = "GPU-" + id;
  }
  device.control = amd_control(card);
  const auto probe = [&](Sensor sensor) {
    if (!path_exists(sensor.channel.source)) return false;
    sensor = card.unless_asleep(std::move(sensor));
    if (!asleep) return device.probe(std::move(sensor));
    device.sensors.push_back(std::move(sensor));  // The command may well wake it.
    return true;
  };
  device.info.error = asleep ? "" : text("{} has no power file", card.hwmon.native());
  if (!probe(amd_power(card.hwmon / "power1_input"))) {
    probe(amd_power(card.hwmon / "power1_average"));
  }
  const Path metrics = card.device / "gpu_metrics";
  if (!asleep) {
    // Without power readings, nothing could tell a sound counter from a broken one.
    if (auto counter = amd_energy_counter(metrics); counter && device.measured()) probe(*counter);
    if (auto throttling = amd_throttling(metrics)) probe(*throttling);
    const double most = parse_number(read_word(card.hwmon / "power1_cap_max")).value_or(0);
    if (most > 0) device.info.limit = {most * 1e-6};
  }
  const std::string model = read_word(card.device / "device");
  device.integrated = (!asleep && has_apu_metrics(metrics)) ||
                      read_word(card.hwmon / "in1_label") == "vddnb" ||
                      model == "0x74a0";  // MI300A
  // Most tell the whole package's power. In Ryzen 7000 and 9000 desktops, whose package never rests
  // below 10 W, some tell only their own, which at rest is a few milliwatts.
  const std::int64_t least_microwatts =
      model == "0x164e" || model == "0x13c0" ? 10'000'000 : 250'000;
  if (device.integrated && device.measured() &&
      device.sensors.front().read().value >= least_microwatts)
    device.includes = {"cpu:0"};
  probe(file_sensor(card.device / "gpu_busy_percent", {.quantity = Quantity::utilization}));
  probe(file_sensor(card.device / "mem_info_vram_used", {.quantity = Quantity::memory}));
  const Channel temperature{.quantity = Quantity::temperature, .scale = 1e-3};
  if (!probe(file_sensor(card.hwmon / "temp1_input", temperature))) {
    probe(file_sensor(card.hwmon / "temp2_input", temperature));
  }
  probe(file_sensor(card.hwmon / "freq1_input", {.quantity = Quantity::clock, .scale = 1e-6}));
  probe(
      file_sensor(card.hwmon / "freq2_input", {.quantity = Quantity::memory_clock, .scale = 1e-6}));
  return device;
}

/// An MI250 shows as two GPUs. The first die reports for the card, and the second reads zero.
bool is_second_die(const DrmCard& card, const Device& device, const DrmCard& previous) {
  const std::string model = read_word(card.device / "device");
  // Other cards can read zero when idle, so a known model of another kind is never paired.
  if (!model.empty() && model != "0x7408" && model != "0x740c") return false;
  return model == read_word(previous.device / "device") && !card.asleep() &&
         (!device.measured() || device.sensors.front().read().value == 0);
}

/// The card that a compute node of the KFD topology lies on.
std::optional<std::size_t> card_of_node(const System& system, const std::vector<DrmCard>& cards,
                                        const std::string& properties) {
  const auto minor = keyed_integer(properties, "drm_render_minor ").value_or(0);
  const std::string render = text("renderD{}", minor);
  // A partition of an MI300 has its own render node, but the address of its card.
  const auto location = keyed_integer(properties, "location_id ").value_or(0);
  const std::string slot =
      text("{:04x}:{:02x}:{:02x}.", keyed_integer(properties, "domain ").value_or(0),
           location / 256, location % 256 / 8);
  for (std::size_t index = 0; index < cards.size(); ++index) {
    const DrmCard& card = cards[index];
    std::error_code ignored;
    if (path_exists(card.device / "drm" / render) ||
        std::filesystem::equivalent(system.sysfs / "class/drm" / render / "device", card.device,
                                    ignored) ||
        (location != 0 && card.address().starts_with(slot))) {
      return index;
    }
  }
  return std::nullopt;
}

/// ROCm names a GPU by this, which for a partition is not its card's.
std::optional<std::string> uuid_of_node(const std::string& properties) {
  constexpr std::string_view key = "\nunique_id ";
  const auto found = properties.find(key);
  if (found == std::string::npos) return std::nullopt;
  const std::string_view digits = std::string_view(properties).substr(found + key.size());
  std::uint64_t id = 0;
  std::from_chars(digits.begin(), digits.end(), id);
  return id == 0 ? std::nullopt : std::optional(text("GPU-{:016x}", id));
}

/// `dies` has one entry for each card, in PCI order.
void apply_rocm_visibility(const System& system, const std::vector<DrmCard>& cards,
                           const std::vector<RuntimeGpu>& dies, Finding& finding) {
  std::vector<RuntimeGpu> gpus;
  bool restricted = false;
  for (const Path& node : list_folder(system.sysfs / "class/kfd/kfd/topology/nodes")) {
    const auto properties = read_file(node / "properties");
    restricted = restricted || !properties;  // The job's cgroup denies this GPU.
    if (!properties || keyed_integer(*properties, "simd_count ").value_or(0) <= 0) continue;
    const auto index = card_of_node(system, cards, *properties);
    if (!index) continue;
    gpus.push_back(dies[*index]);
    if (const auto uuid = uuid_of_node(*properties)) gpus.back().uuids.push_back(*uuid);
  }
  if (gpus.empty() && !restricted) gpus = dies;

  // Beside NVIDIA cards, CUDA's variable and ordinals are about those.
  const bool beside_nvidia = system.gpu_numbers_taken > 0;
  const bool use_alias = !beside_nvidia && !environment("HIP_VISIBLE_DEVICES");
  // ROCm's own variable filters first, and then HIP's.
  for (const char* variable :
       {"ROCR_VISIBLE_DEVICES", use_alias ? "CUDA_VISIBLE_DEVICES" : "HIP_VISIBLE_DEVICES"}) {
    if (!environment(variable)) continue;
    restricted = true;
    gpus = apply_visibility(variable, std::move(gpus), finding.warnings);
  }
  set_ordinals(finding.devices, gpus);
  for (Device& device : finding.devices) {
    if (!restricted) device.visible = true;
    if (beside_nvidia) device.ordinals.clear();
  }
}

}  // namespace

Finding find_amdgpu(const System& system) {
  const std::vector<DrmCard> cards = drm_cards(system, {"amdgpu"});
  if (cards.empty() && !drm_cards(system, {"radeon"}).empty())
    return absent("the AMD card has the older radeon driver, which tells no power",
                  "Use the amdgpu driver, if it supports the card");
  if (cards.empty()) return absent("no card with the amdgpu driver");
  std::vector<Device> devices;
  std::vector<RuntimeGpu> dies;
  for (std::size_t index = 0; index < cards.size(); ++index) {
    Device device = amd_device(cards[index], system.gpu_numbers_taken + static_cast<int>(index));
    const std::string uuid = device.info.uuid;
    if (index > 0 && devices.back().info.aliases.empty() && devices.back().measured() &&
        is_second_die(cards[index], device, cards[index - 1])) {
      devices.back().info.aliases.push_back(device.info.id);
      devices.back().info.shared = true;
    } else {
      devices.push_back(std::move(device));
    }
    dies.push_back({devices.size() - 1, {uuid}});
  }
  Finding finding = found(std::move(devices),
                          "Virtual GPUs have no power sensor; on a real one, "
                          "check that file and the kernel's log");
  apply_rocm_visibility(system, cards, dies, finding);
  return finding;
}

}  // namespace joulemark::detail::inline devices_folder

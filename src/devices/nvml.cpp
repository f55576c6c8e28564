#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "devices/backends.h"
#include "devices/cuda_order.h"
#include "devices/nvml_sensors.h"
#include "devices/visibility.h"

namespace joulemark::detail::inline devices_folder {
namespace {

struct NvidiaCard {
  nvml::Handle handle{};
  RuntimeGpu runtime;
  std::string name;
  std::tuple<unsigned, unsigned, unsigned> bus;
};

Finding init_failure(const nvml::Api& api) {
  const nvml::Status status = api.init_status();
  Finding finding{.state = Availability::failed,
                  .reason = "NVML did not start: " + api.describe(status),
                  .remedy = "Check that nvidia-smi works here"};
  if (status == nvml::version_mismatch) {
    finding.remedy = "The driver was updated while it was loaded: reboot the machine";
  } else if (status == nvml::driver_not_loaded) {
    // Clusters install the library on their CPU-only nodes too.
    finding.state = Availability::absent;
    finding.remedy = "If this machine has an NVIDIA GPU, load its driver: sudo modprobe nvidia";
  } else if (status == nvml::no_permission || status == nvml::blocked_by_system) {
    finding.state = Availability::denied;
    finding.remedy = "Ask the scheduler for a GPU, or for access to /dev/nvidia*";
  }
  return finding;
}

/// Adds the UUIDs of the card's MIG slices, and returns whether MIG is on.
bool add_slices(const nvml::Api& api, NvidiaCard& card) {
  unsigned mode = 0;
  unsigned pending = 0;
  if (api.mig_mode(card.handle, &mode, &pending) != nvml::success || mode != 1) return false;
  unsigned slots = 0;
  api.mig_slots(card.handle, &slots);
  for (unsigned slot = 0; slot < slots; ++slot) {
    nvml::Handle slice{};
    if (api.mig_by_index(card.handle, slot, &slice) != nvml::success) continue;
    card.runtime.uuids.push_back(nvml::text_of(api.uuid, slice));
  }
  return true;
}

/// A job may be allowed to look up its own slice, though not to list the card's.
void add_named_slices(const nvml::Api& api, std::vector<NvidiaCard>& cards, Finding& finding) {
  for (const std::string& entry : split(environment("CUDA_VISIBLE_DEVICES").value_or(""), ',')) {
    nvml::Handle slice{};
    nvml::Handle parent{};
    if (!entry.starts_with("MIG-") || api.by_uuid(entry.c_str(), &slice) != nvml::success ||
        api.mig_parent(slice, &parent) != nvml::success) {
      continue;
    }
    for (NvidiaCard& card : cards) {
      if (card.handle != parent) continue;
      card.runtime.uuids.push_back(entry);
      finding.devices[card.runtime.device].info.shared = true;
    }
  }
}

/// CUDA's own ranking is unpublished. This one agrees wherever the cards differ clearly.
auto speed_of(const nvml::Api& api, nvml::Handle handle) {
  unsigned cores = 0;
  unsigned megahertz = 0;
  unsigned architecture = 0;
  api.cores(handle, &cores);
  api.max_clock(handle, nvml::clock_sm, &megahertz);
  api.architecture(handle, &architecture);
  return std::tuple(std::uint64_t{cores} * megahertz, architecture, megahertz);
}

bool order_is_by_speed(const std::vector<NvidiaCard>& cards) {
  const auto entries = split(environment("CUDA_VISIBLE_DEVICES").value_or("0"), ',');
  const auto is_index = [](const std::string& entry) {
    return number_after(entry, "").has_value();
  };
  const auto unlike = [&](const NvidiaCard& card) { return card.name != cards.front().name; };
  return std::ranges::any_of(entries, is_index) && std::ranges::any_of(cards, unlike) &&
         environment("CUDA_DEVICE_ORDER") != "PCI_BUS_ID";
}

/// `cards` are in PCI order.
std::vector<RuntimeGpu> visible_cards(const nvml::Api& api, std::vector<NvidiaCard> cards,
                                      std::vector<Warning>& warnings) {
  std::vector<RuntimeGpu> gpus;
  if (order_is_by_speed(cards)) {
    const auto answer = ask_cuda_for_order().value_or(std::vector<std::string>{});
    for (const std::string& uuid : answer) {
      for (const NvidiaCard& card : cards) {
        if (lower(card.runtime.uuids.front()) == lower(uuid)) gpus.push_back(card.runtime);
      }
    }
    if (!gpus.empty() && gpus.size() == answer.size()) return gpus;
    gpus.clear();
    std::ranges::stable_sort(cards, std::greater{},
                             [&](const NvidiaCard& card) { return speed_of(api, card.handle); });
    warnings.push_back({"gpu-order-guessed",
                        "The GPUs are of different models and CUDA could not be asked for its "
                        "order, so ordinals were guessed from speed. Set "
                        "CUDA_DEVICE_ORDER=PCI_BUS_ID, or name GPUs by UUID."});
  }
  for (const NvidiaCard& card : cards) gpus.push_back(card.runtime);
  return apply_visibility("CUDA_VISIBLE_DEVICES", std::move(gpus), warnings);
}

/// The CPU socket of a card's module. A job may be shown only some of the machine's cards, so their
/// order does not tell.
int module_socket(const nvml::Api& api, const NvidiaCard& card, int per_module,
                  const System& system) {
  const auto [domain, bus, slot] = card.bus;
  const Path device =
      system.sysfs / text("bus/pci/devices/{:04x}:{:02x}:{:02x}.0", domain, bus, slot);
  if (const auto node = number_after(read_word(device / "numa_node"), "")) return *node;
  unsigned minor = 0;
  api.minor_number(card.handle, &minor);
  return static_cast<int>(minor) / per_module;
}

/// The cards that share a card's module, as far as this job may see them, and how many there are.
/// They have one serial number. `cards` are in PCI order.
std::pair<std::vector<nvml::Handle>, int> module_of(const nvml::Api& api,
                                                    const std::vector<NvidiaCard>& cards,
                                                    const NvidiaCard& card, const System& system) {
  const int count = static_cast<int>(cards.size());
  const bool paired = contains(card.name, "GB200") || contains(card.name, "GB300");
  const int least =
      std::max(paired ? 2 : 1, system.grace_sockets > 0 ? count / system.grace_sockets : 1);
  const std::string serial = nvml::text_of(api.serial, card.handle);
  std::vector<nvml::Handle> module;
  for (const NvidiaCard& other : cards) {
    const bool beside = serial.empty() ? module_socket(api, other, least, system) ==
                                             module_socket(api, card, least, system)
                                       : nvml::text_of(api.serial, other.handle) == serial;
    if (&other == &card || (beside && (least > 1 || !serial.empty())))
      module.push_back(other.handle);
  }
  return {module, std::max(least, static_cast<int>(module.size()))};
}

/// Each GPU of a module reports all of it, so only a GPU that has one to itself may count that.
void add_module_sensors(const nvml::SharedApi& api, const std::vector<NvidiaCard>& cards,
                        const NvidiaCard& card, const System& system, Device& device) {
  auto [module, size] = module_of(*api, cards, card, system);
  const bool cannot_share = system.grace_sockets > 0 || std::ssize(module) < size;
  if (size > 1 && cannot_share && reports_gpu_alone(*api, card.handle))
    return add_sensors(device, api, card.handle, nvml::Scope::gpu_of_module, {});
  const int socket = module_socket(*api, card, size, system);
  device.includes = {text("cpu:{}", socket), text("ram:{}", socket)};
  device.info.name += size > 1 ? " with its part of the module" : " with its CPU and memory";
  module.resize(size, card.handle);
  add_sensors(device, api, card.handle,
              size > 1 ? nvml::Scope::part_of_module : nvml::Scope::module, module);
}

void add_card_sensors(const nvml::SharedApi& api, const std::vector<NvidiaCard>& cards,
                      const System& system, std::vector<Device>& devices) {
  for (const NvidiaCard& card : cards) {
    Device& device = devices[card.runtime.device];
    if (!device.visible && !system.with_hidden_gpus) continue;
    if (reports_module(*api, card.handle)) {
      add_module_sensors(api, cards, card, system, device);
    } else {
      add_sensors(device, api, card.handle, nvml::Scope::gpu, {});
    }
    device.loads = process_loads(api, card.handle);
    if (!device.info.uuid.empty()) device.control = control_of(api, device.info.uuid);
  }
}

}  // namespace

Finding find_nvml(const System& system) {
  const auto api = std::make_shared<const nvml::Api>();
  if (!api->load_error().empty()) {
    return absent(api->load_error(),
                  "If this machine has an NVIDIA GPU, install its driver; start containers with "
                  "--gpus all (Docker) or --nv (Apptainer)");
  }
  if (api->init_status() != nvml::success) return init_failure(*api);
  unsigned count = 0;
  api->count(&count);

  Finding listed;
  std::vector<NvidiaCard> cards;
  for (unsigned index = 0; index < count; ++index) {
    NvidiaCard card{.runtime = {.device = listed.devices.size()}};
    const nvml::Status status = api->by_index(index, &card.handle);
    // These are other jobs' GPUs, which CUDA does not count either.
    if (status == nvml::no_permission || status == nvml::blocked_by_system) continue;
    Device& device = listed.devices.emplace_back(make_device(text("gpu:{}", index), "NVIDIA GPU"));
    if (status != nvml::success) {
      device.info.error = api->describe(status);
      continue;
    }
    device.info.name = card.name = nvml::text_of(api->name, card.handle);
    device.info.uuid = nvml::text_of(api->uuid, card.handle);
    card.runtime.uuids = {device.info.uuid};
    device.info.shared = add_slices(*api, card);
    nvml::Pci pci{};
    api->pci(card.handle, &pci);
    card.bus = {pci.domain, pci.bus, pci.device};
    cards.push_back(std::move(card));
  }
  if (listed.devices.empty()) {
    return absent("the driver shows this job no GPU", "Ask the scheduler or container for a GPU");
  }
  std::ranges::stable_sort(cards, {}, &NvidiaCard::bus);
  add_named_slices(*api, cards, listed);
  set_ordinals(listed.devices, visible_cards(*api, cards, listed.warnings));
  add_card_sensors(api, cards, system, listed.devices);
  // A card too broken to identify may be this job's, so it must not vanish from the report.
  const std::string chosen = environment("CUDA_VISIBLE_DEVICES").value_or("all");
  for (Device& device : listed.devices) {
    if (device.info.uuid.empty() && !chosen.empty() && chosen != "-1") device.visible = true;
  }

  Finding finding = found(std::move(listed.devices),
                          "Check `nvidia-smi -q -d POWER`; virtual GPUs and some laptop and older "
                          "cards have no power sensor");
  finding.warnings = std::move(listed.warnings);
  return finding;
}

}  // namespace joulemark::detail::inline devices_folder

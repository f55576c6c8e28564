#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "devices/backends.h"
#include "devices/cuda_order.h"
#include "devices/nvml_sensors.h"
#include "devices/visibility.h"

namespace joulemark::detail {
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

/// `cards` are in PCI order, which on a machine of several modules is the order of the sockets.
void add_card_sensors(const nvml::SharedApi& api, const std::vector<NvidiaCard>& cards,
                      const System& system, std::vector<Device>& devices) {
  const auto in_module = [&](const NvidiaCard& card) { return reports_module(*api, card.handle); };
  // Two GPUs on one module, as in GB200, would each report all of it.
  const bool modules_are_shared =
      system.grace_sockets > 0 && std::ranges::count_if(cards, in_module) > system.grace_sockets;
  int next_socket = 0;
  for (const NvidiaCard& card : cards) {
    Device& device = devices[card.runtime.device];
    const int socket = next_socket++;
    if (!device.visible && !system.with_hidden_gpus) continue;
    nvml::Scope scope = in_module(card) ? nvml::Scope::module : nvml::Scope::gpu;
    if (scope == nvml::Scope::module && modules_are_shared &&
        reports_gpu_alone(*api, card.handle)) {
      scope = nvml::Scope::gpu_of_module;
    }
    if (scope == nvml::Scope::module) {
      device.info.name += " with its CPU and memory";
      device.includes = {text("cpu:{}", socket), text("ram:{}", socket)};
    }
    add_sensors(device, api, card.handle, scope);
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

}  // namespace joulemark::detail

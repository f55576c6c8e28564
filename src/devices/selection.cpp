#include "devices/selection.h"

#include <fcntl.h>

#include <algorithm>
#include <thread>

#include "base/errors.h"
#include "base/text.h"
#include "devices/activity.h"
#include "devices/attribute.h"

namespace joulemark::detail::inline devices_folder {
namespace {

bool is_selector(std::string_view selector) {
  const std::string_view kind = kind_of(selector);
  const std::string_view whole = selector.substr(0, selector.find('/'));
  if (kind == "platform") return whole == kind;
  if (kind != "gpu" && kind != "cuda" && kind != "cpu" && kind != "ram") return false;
  return selector == kind || number_after(whole.substr(kind.size()), ":").has_value();
}

bool names(std::string_view selector, const DeviceInfo& info) {
  const auto is_named = [&](std::string_view id) {
    return selector == id || selector == id.substr(0, id.find('/')) || selector == kind_of(id);
  };
  return is_named(info.id) || std::ranges::any_of(info.aliases, is_named);
}

bool names_gpus(std::string_view selector) {
  return kind_of(selector) == "gpu" || kind_of(selector) == "cuda";
}

/// Why nothing matches a selector, with what there is.
std::string explain_absence(const Inventory& inventory, std::string_view selector) {
  std::vector<std::string> ids;
  for (const Device& device : inventory.devices) {
    ids.push_back(device.info.id + (device.visible ? "" : " (hidden from this job)"));
  }
  std::string explanation = text("this machine has {}", join(ids, ", "));
  for (const Finding& finding : inventory.findings) {
    if (is_gpu_driver(finding.backend) && names_gpus(selector) && !finding.reason.empty()) {
      explanation += "; " + finding.reason;
    }
  }
  return explanation;
}

/// In the order of the selectors; GPUs chosen by the visibility variables keep that order.
std::vector<Device> pick(const Inventory& inventory, const Wanted& wanted,
                         std::vector<Warning>& warnings) {
  std::vector<Device> picked;
  const std::vector<std::string> everything{"gpu", "cpu", "ram", "platform"};
  for (const std::string& selector : wanted.devices.empty() ? everything : wanted.devices) {
    std::vector<Device> matches;
    std::ranges::copy_if(inventory.devices, std::back_inserter(matches),
                         [&](const Device& device) { return selects(selector, device); });
    std::ranges::stable_sort(matches, {}, [](const Device& device) {
      return device.ordinals.empty() ? std::numeric_limits<int>::max() : device.ordinals.front();
    });
    if (matches.empty() && selector != kind_of(selector)) {
      throw Error(text("there is no device {}: {}", in_quotes(selector),
                       explain_absence(inventory, selector)),
                  "Name other devices; `joulemark doctor` lists them");
    }
    if (matches.empty() && !wanted.devices.empty()) {
      warnings.push_back({"device-missing", text("No {} was measured: {}.", selector,
                                                 explain_absence(inventory, selector))});
    }
    for (Device& device : matches) {
      const auto same = [&](const Device& other) { return other.info.id == device.info.id; };
      if (std::ranges::none_of(picked, same)) picked.push_back(std::move(device));
    }
  }
  return picked;
}

/// Hypervisors can show a counter that never moves. A live one does within milliseconds.
bool is_frozen(const Device& device) {
  const Sensor* counter = nullptr;
  for (const Sensor& sensor : device.sensors) {
    if (sensor.channel.quantity == Quantity::power) return false;
    if (sensor.channel.quantity == Quantity::energy) counter = &sensor;
  }
  if (counter == nullptr) return false;
  const std::int64_t first = counter->read().value;
  for (const Nanos deadline = now() + 500ms; now() < deadline; std::this_thread::sleep_for(1ms)) {
    if (const Reading next = counter->read(); next.ok() && next.value != first) return false;
  }
  return true;
}

void check_required(const Inventory& inventory, const std::vector<Device>& picked,
                    const std::string& selector) {
  const auto refuse = [&](const std::string& why) {
    return Error(text("--require {} is not met: {}", selector, why),
                 "`joulemark doctor` says what would make it measurable");
  };
  const auto matches = [&](const Device& device) { return selects(selector, device); };
  if (std::ranges::none_of(picked, matches)) {
    throw refuse(std::ranges::any_of(inventory.devices, matches)
                     ? "--devices leaves it out"
                     : explain_absence(inventory, selector));
  }
  for (const Device& device : picked) {
    if (!matches(device) || is_part(device.info.id)) continue;
    if (!device.measured()) throw refuse(text("{}: {}", device.info.id, device.info.error));
    if (const Reading reading = device.sensors.front().read(); !reading.ok()) {
      throw refuse(text("{}: {}", device.info.id, reading.error));
    }
    if (is_frozen(device)) throw refuse(text("the counter of {} is frozen", device.info.id));
  }
}

/// Leaves every joule in the total once, where one sensor sees another device too.
void resolve_overlaps(std::vector<Device>& devices) {
  const auto measures_cpu = [](const Device& device) {
    return kind_of(device.info.id) == "cpu" && device.info.in_total && device.measured() &&
           !is_frozen(device);
  };
  std::vector<std::pair<std::string, std::string>> included;
  for (Device& device : devices) {
    if (device.integrated &&
        (device.includes.empty() || std::ranges::any_of(devices, measures_cpu))) {
      device.info.in_total = false;
      device.info.within = "cpu:0";
    }
    if (!device.info.in_total || !device.measured()) continue;
    for (const std::string& id : device.includes) included.emplace_back(id, device.info.id);
  }
  for (const auto& overlap : included) {
    const std::string& id = overlap.first;
    // An estimate stands for all devices of its kind, so it would overlap whatever its number.
    std::erase_if(devices, [&](const Device& device) {
      return !device.measured() && kind_of(device.info.id) == kind_of(id);
    });
    for (Device& device : devices) {
      if (device.info.id != id) continue;
      device.info.in_total = false;
      device.info.within = overlap.second;
    }
  }
}

/// A board's measured input is better than a sum of its parts that has a guess in it.
void prefer_board_input(std::vector<Device>& devices) {
  const auto input = std::ranges::find_if(
      devices, [](const Device& device) { return device.feeds_board && device.measured(); });
  const auto guessed = [](const Device& device) {
    return device.info.in_total && !device.measured();
  };
  if (input == devices.end() || std::ranges::none_of(devices, guessed)) return;
  for (Device& device : devices) {
    if (std::exchange(device.info.in_total, false)) device.info.within = input->info.id;
  }
  input->info.in_total = true;
  std::erase_if(devices, [](const Device& device) {
    return !device.measured() && kind_of(device.info.id) != "gpu";
  });
}

void settle_estimates(Selection& selection, bool estimates) {
  for (Device& device : selection.devices) {
    DeviceInfo& info = device.info;
    if (!estimates || !info.in_total) info.model.reset();
    if (info.model && !device.measured()) {
      info.model->reason = std::exchange(info.error, "");
      info.backend.clear();
    }
  }
  if (estimates) return;
  std::erase_if(selection.devices, [&](const Device& device) {
    const std::string_view kind = kind_of(device.info.id);
    if (device.measured() || kind == "gpu") return false;
    selection.warnings.push_back(
        {text("{}-unmeasured", kind), text("{} is not in the total, because estimates are off and "
                                           "it cannot be measured: {}.",
                                           device.info.id, device.info.error)});
    return true;
  });
}

/// A back end that is there but unusable gets one line, unless another one stands in for it.
void add_hints(const Inventory& inventory, Selection& selection) {
  const bool daemon_refuses = std::ranges::any_of(inventory.findings, [](const Finding& finding) {
    return finding.backend == "daemon" && finding.state == Availability::denied;
  });
  for (const Finding& finding : inventory.findings) {
    std::ranges::copy(finding.warnings, std::back_inserter(selection.warnings));
    if (finding.backend == "nvml" && finding.devices.empty() &&
        finding.state != Availability::absent) {
      selection.warnings.push_back({"gpu-unavailable", text("No NVIDIA GPU was measured. {}. {}.",
                                                            finding.reason, finding.remedy)});
    }
    const auto unmeasured_cpu = [](const Device& device) {
      return kind_of(device.info.id) == "cpu" && !device.measured();
    };
    // Where the daemon runs, joining its group is the remedy.
    const bool advises = finding.backend == (daemon_refuses ? "daemon" : "powercap");
    if (advises && std::ranges::any_of(selection.devices, unmeasured_cpu) &&
        (finding.state == Availability::denied || finding.state == Availability::masked)) {
      selection.warnings.push_back(
          {"cpu-access", text("The CPU has energy counters. {}.", finding.remedy)});
    }
  }
}

}  // namespace

BackendState BackendState::of(const Finding& finding) {
  const auto missing = [](const Device& device) { return device.visible && !device.measured(); };
  return {static_cast<int>(std::ranges::count_if(finding.devices, &Device::measured)),
          finding.state == Availability::ok && std::ranges::none_of(finding.devices, missing)};
}

bool Wanted::includes_gpus() const {
  return devices.empty() || std::ranges::any_of(devices, names_gpus) ||
         std::ranges::any_of(required, names_gpus);
}

std::vector<std::string> parse_selectors(std::string_view list, std::string_view option) {
  std::vector<std::string> selectors = split(lower(list), ',');
  if (selectors.empty() && !(option.empty() && list.empty())) selectors.emplace_back();
  for (const std::string& selector : selectors) {
    if (is_selector(selector)) continue;
    throw UsageError(text("{} has {}, which names no device", option.empty() ? "devices" : option,
                          in_quotes(selector)),
                     "Use gpu, cpu, ram or platform, or single devices such as gpu:0, cuda:1 or "
                     "cpu:0/core, with commas between them");
  }
  return selectors;
}

std::vector<std::string> parse_backends(std::string_view list) {
  std::vector<std::string> chosen = split(lower(list), ',');
  if (chosen.empty()) chosen.emplace_back();
  const std::vector<std::string> known = backend_names();
  for (const std::string& name : chosen) {
    if (std::ranges::count(known, name) > 0) continue;
    throw UsageError(text("--sensors has {}, which is not a back end", in_quotes(name)),
                     "Choose from " + join(known, ", "));
  }
  return chosen;
}

bool selects(std::string_view selector, const Device& device) {
  return names(selector, device.info) && (device.visible || selector != kind_of(device.info.id));
}

bool selects(const std::vector<std::string>& selectors, const DeviceInfo& info) {
  const auto names_it = [&](const std::string& selector) { return names(selector, info); };
  return selectors.empty() || std::ranges::any_of(selectors, names_it);
}

std::optional<std::string> unmatched(const std::vector<std::string>& selectors,
                                     const std::vector<DeviceInfo>& devices) {
  for (const std::string& selector : selectors) {
    const auto needed = selector == kind_of(selector) ? selectors : std::vector{selector};
    const auto meets = [&](const DeviceInfo& info) { return selects(needed, info); };
    if (std::ranges::none_of(devices, meets)) return selector;
  }
  return std::nullopt;
}

Selection select(const Inventory& inventory, const Wanted& wanted) {
  Selection selection;
  selection.devices = pick(inventory, wanted, selection.warnings);
  for (const std::string& selector : wanted.required) {
    check_required(inventory, selection.devices, selector);
  }
  for (Device& device : selection.devices)
    device.info.if_used = wanted.devices.empty() && kind_of(device.info.id) == "gpu";
  resolve_overlaps(selection.devices);
  prefer_board_input(selection.devices);
  add_hints(inventory, selection);
  for (const Finding& finding : inventory.findings)
    selection.backends[finding.backend] = BackendState::of(finding);
  settle_estimates(selection, wanted.estimates);
  return selection;
}

Selection select_here(const Wanted& wanted) {
  System system = System::current();
  const auto by_index = [](const std::string& selector) { return selector.starts_with("gpu:"); };
  system.with_hidden_gpus = std::ranges::any_of(wanted.devices, by_index);
  const Inventory inventory = discover(system, wanted.sensors, wanted.includes_gpus());
  Selection selection = select(inventory, wanted);
  const auto sockets = std::ranges::count_if(inventory.devices, whole_of_kind("cpu"));
  selection.scopes =
      add_activity(inventory.system, wanted, static_cast<int>(sockets), selection.devices);
  selection.kernel_sensors = is_kernels_own(File(system.sysfs, O_RDONLY));
  return selection;
}

}  // namespace joulemark::detail::inline devices_folder

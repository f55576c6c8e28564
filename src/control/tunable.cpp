#include "control/tunable.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "devices/gpu_users.h"

namespace joulemark::detail::inline control_folder {

namespace {

std::vector<Device> gpus_of(const TuningHost& host) {
  std::vector<Device> devices = host.find();
  std::erase_if(devices, [](const Device& device) {
    return kind_of(device.info.id) != "gpu" || is_part(device.info.id);
  });
  // Beside a card, the GPU in the CPU is there for the display.
  if (!std::ranges::all_of(devices, &Device::integrated))
    std::erase_if(devices, [](const Device& device) { return device.integrated; });
  if (devices.empty()) throw Error("there is no GPU to tune", "See `joulemark doctor`");
  return devices;
}

std::vector<GpuUser> users_on(const Device& gpu, const std::vector<int>& job) {
  return gpu.control ? users_of(*gpu.control, job) : std::vector<GpuUser>();
}

std::vector<Device> of_this_rank(const std::vector<Device>& gpus) {
  std::vector<Device> used;
  for (const Device& gpu : gpus) {
    if (gpus.size() == 1 || std::ranges::any_of(users_on(gpu, {getpid()}), &GpuUser::descends))
      used.push_back(gpu);
  }
  if (!used.empty()) return used;
  throw Error(text("it sees {} GPUs, and the driver shows this job on none of them", gpus.size()),
              "Name the job's own with `devices`, or --devices");
}

}  // namespace

std::vector<int> ranks_here(const Gather& gather) {
  const std::string host = host_name() + " ";
  std::vector<int> ranks;
  for (const std::string& rank : gather(text("{}{}", host, getpid()))) {
    if (const auto process = number_after(rank, host)) ranks.push_back(*process);
  }
  return ranks;
}

void check_unshared(const Device& gpu, const std::vector<int>& ranks) {
  // The process that has spawned the ranks may have used the GPU too.
  const auto is_jobs = [](const GpuUser& user) {
    return user.descends || user.process == getppid();
  };
  if (std::ranges::all_of(users_on(gpu, ranks), is_jobs)) return;
  throw Error(text("another program computes on {}, which a setting would slow", gpu.info.id),
              "Use a GPU that the job has to itself, or if both are yours, name it with "
              "`devices`, or --devices");
}

bool must_see_work(const TuningHost& host) try {
  return host.choice == TuningHost::Choice::visible && gpus_of(host).size() > 1;
} catch (const Error&) {
  return false;
}

std::vector<Device> tunable(const TuningHost& host, const std::vector<int>& ranks) {
  using enum TuningHost::Choice;
  const std::vector<Device> devices =
      host.choice == visible ? of_this_rank(gpus_of(host)) : gpus_of(host);
  for (const Device& gpu : devices) {
    if (!gpu.control || !gpu.measured())
      throw Error(text("{} has no settings, or no sensor", gpu.info.id),
                  "Choose the devices without it");
    if (gpu.info.shared)
      throw Error(
          text("{} is a part of a card, whose settings would slow its other users", gpu.info.id),
          "Use a whole GPU");
    if (host.choice != named) check_unshared(gpu, ranks);
  }
  return devices;
}

// A counter is good after ten updates. Power readings may each average a whole second.
Seconds probe_length_for(const Device& gpu) {
  const bool counts = std::ranges::any_of(gpu.sensors, [](const Sensor& sensor) {
    return sensor.channel.quantity == Quantity::energy && !sensor.channel.suspect;
  });
  return counts ? 1s : 5s;
}

// A PCI address is only unique within a host.
std::string job_wide_key(const Device& gpu) {
  const std::string key = gpu.control->key();
  return key.starts_with("GPU-") ? key : text("{}/{}", host_name(), key);
}

}  // namespace joulemark::detail::inline control_folder

#include "devices/activity.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>

#include "base/text.h"
#include "devices/gpu_users.h"
#include "devices/usage.h"

namespace joulemark::detail::inline devices_folder {
namespace {

/// Seconds for which a device was busy, cumulative.
struct BusySeconds {
  double job = 0;
  double all = 0;
  std::string error;
};

/// The job's CPU time, by socket. The sensors of all devices share it, from any thread.
class CpuActivity {
 public:
  CpuActivity(const System& system, std::unique_ptr<JobProcesses> job, std::vector<int> other_ranks,
              int sockets)
      : job_(std::move(job)),
        other_ranks_(std::move(other_ranks)),
        busy_(system, sockets),
        job_seconds_(sockets) {}

  /// Over the CPUs of one socket; or with none, of all.
  BusySeconds of(std::optional<std::size_t> socket) {
    const std::lock_guard lock(mutex_);
    refresh();
    BusySeconds sum{.error = error_};
    double cpus = 0;
    for (std::size_t index = 0; index < sockets_.size(); ++index) {
      if (socket.value_or(index) != index) continue;
      sum.job += job_seconds_[index];
      sum.all += sockets_[index].all / static_cast<double>(sysconf(_SC_CLK_TCK));
      cpus += sockets_[index].cpus;
    }
    if (cpus <= 0 && error_.empty()) return {.error = "none of its CPUs is online here"};
    return {sum.job / std::max(cpus, 1e-9), sum.all / std::max(cpus, 1e-9), error_};
  }

  double job_seconds(std::optional<std::size_t> socket) {
    const std::lock_guard lock(mutex_);
    refresh();
    return socket ? job_seconds_.at(*socket)
                  : std::reduce(job_seconds_.begin(), job_seconds_.end());
  }

  JobProcesses::Owner owner_of(int process) {
    if (std::ranges::count(other_ranks_, process) > 0) return JobProcesses::Owner::job;
    const std::lock_guard lock(mutex_);
    refresh();
    return job_->owner_of(process);
  }

 private:
  /// The kernel does not say where a process ran. The job's time is taken to lie on the sockets as
  /// all work on the CPUs that it may use does.
  void refresh() {
    constexpr Nanos fresh_for = 3ms;
    if (now() - refreshed_ < fresh_for) return;
    const Reading time = job_->cpu_time();
    const auto sockets = busy_.read();
    refreshed_ = now();
    error_ = sockets.empty() ? "the kernel does not tell how busy the CPUs are" : time.error;
    if (!error_.empty()) return;
    if (sockets_.empty()) job_time_ = time.value;
    sockets_.resize(sockets.size());
    double worked = 0;
    for (std::size_t index = 0; index < sockets.size(); ++index)
      worked += std::max(sockets[index].allowed - sockets_[index].allowed, 0.0);
    const double seconds = 1e-6 * static_cast<double>(time.value - job_time_);
    for (std::size_t index = 0; index < sockets.size(); ++index) {
      const double allowed = std::max(sockets[index].allowed - sockets_[index].allowed, 0.0);
      if (worked > 0) job_seconds_[index] += seconds * allowed / worked;
      sockets_[index] = sockets[index];
    }
    if (worked > 0) job_time_ = time.value;
  }

  std::mutex mutex_;
  std::unique_ptr<JobProcesses> job_;
  std::vector<int> other_ranks_;
  BusyTicks busy_;
  std::vector<BusyTicks::Socket> sockets_;
  std::vector<double> job_seconds_;
  std::int64_t job_time_ = 0;
  Nanos refreshed_{};
  std::string error_;
};

/// Adds up the loads that a GPU's driver reports.
class GpuActivity {
 public:
  GpuActivity(std::function<ProcessLoads()> loads, std::shared_ptr<CpuActivity> job, Path procfs,
              std::function<void(int)> on_use)
      : loads_(std::move(loads)),
        job_(std::move(job)),
        procfs_(std::move(procfs)),
        on_use_(std::move(on_use)) {}

  BusySeconds operator()() {
    const std::optional<Nanos> before = std::exchange(asked_, now());
    const ProcessLoads loads = loads_();
    if (!before) return sum_;  // The first answer is about the time before the run.
    const double length = seconds(now() - *before);
    if (!loads.pending) {
      rate_ = rate_of(loads);
      answered_ = now();
    } else if (now() - answered_ > 3s || rate_.all <= 0) {
      rate_ = {.error = "the driver did not say which processes used it"};
    }
    sum_ = {sum_.job + rate_.job * length, sum_.all + rate_.all * length, rate_.error};
    return sum_;
  }

 private:
  [[nodiscard]] BusySeconds rate_of(const ProcessLoads& loads) const {
    BusySeconds rate{.error = loads.error};
    for (const auto& [process, load] : loads.by_process) {
      const JobProcesses::Owner owner = job_->owner_of(process);
      if (owner == JobProcesses::Owner::unknown)
        return {.error = "a process used it, and ended before its owner could be seen"};
      if (read_word(procfs_ / text("{}/comm", process)).starts_with("nvidia-cuda-mps"))
        return {.error = "under MPS, the driver charges all work to the MPS server"};
      rate.all += load;
      if (owner != JobProcesses::Owner::job) continue;
      rate.job += load;
      if (load > 0) on_use_(process);
    }
    if (loads.only_listed && rate.job > 0 && rate.job < rate.all)
      return {.error =
                  "other programs have it open too, and the driver does not tell how busy each "
                  "keeps it"};
    return rate;
  }

  std::function<ProcessLoads()> loads_;
  std::shared_ptr<CpuActivity> job_;
  Path procfs_;
  std::function<void(int)> on_use_;
  std::optional<Nanos> asked_;
  Nanos answered_{};
  BusySeconds rate_;
  BusySeconds sum_;
};

/// The second sensor gives what the first has just found.
void add_share_sensors(Device& device, const char* source, std::function<BusySeconds()> look) {
  const auto latest = std::make_shared<BusySeconds>();
  const auto count = [](double seconds) { return Reading::of(std::llround(seconds * 1e6)); };
  device.sensors.push_back({{.quantity = Quantity::job_time, .scale = 1e-6, .source = source},
                            [=, look = std::move(look)] {
                              *latest = look();
                              return latest->error.empty() ? count(latest->job)
                                                           : Reading::failure(latest->error);
                            },
                            true});
  device.sensors.push_back({{.quantity = Quantity::all_time, .scale = 1e-6, .source = source},
                            [=] { return count(latest->all); },
                            true});
}

void add_gpu_activity(const System& system, const Wanted& wanted,
                      const std::shared_ptr<CpuActivity>& job, Device& gpu) {
  std::string& error = gpu.info.share_error;
  if (!gpu.loads) {
    error = "its driver does not tell which processes use it";
  } else if (gpu.info.shared) {
    error = "with MIG, the driver does not tell how busy each slice is";
  } else if (!gpu.includes.empty()) {
    error = "its sensor covers the CPU too";
  } else if (!in_hosts_process_namespace(system.procfs)) {
    error = "a container hides whose processes use it; start it with --pid=host";
  } else {
    const auto on_use = [tell = wanted.on_gpu_use, id = gpu.info.id](int process) {
      if (tell) tell(id, process);
    };
    add_share_sensors(gpu, "NVML process utilization",
                      GpuActivity(gpu.loads, job, system.procfs, on_use));
  }
}

/// An estimate stands only for the CPUs that the job may use.
void add_estimate_activity(const CpuShare& share, const std::shared_ptr<CpuActivity>& job,
                           std::optional<std::size_t> socket, Device& device) {
  add_share_sensors(device, "CPU time", [=] {
    const Reading busy = share.busy_time.read();
    const std::string error = busy.ok() ? job->of(socket).error : busy.error;
    return BusySeconds{job->job_seconds(socket) / share.cpus,
                       static_cast<double>(busy.value) * share.busy_time.channel.scale, error};
  });
}

}  // namespace

std::vector<std::string> add_activity(const System& system, const Wanted& wanted, int sockets,
                                      std::vector<Device>& devices) {
  if (wanted.scope == JobScope::none) return {};
  auto processes = wanted.scope == JobScope::tree
                       ? process_tree(system, wanted.process.value_or(getpid()))
                       : job_cgroup(system);
  std::vector<std::string> scopes = processes->scopes();
  const auto job =
      std::make_shared<CpuActivity>(system, std::move(processes), wanted.other_ranks, sockets);
  const auto memories = std::ranges::count_if(
      devices, [](const Device& device) { return kind_of(device.info.id) == "ram"; });
  for (Device& device : devices) {
    if (!device.info.in_total || device.sensors.empty()) continue;
    const std::string kind(kind_of(device.info.id));
    const int number = number_after(device.info.id, kind + ":").value_or(0);
    if (kind == "gpu") {
      add_gpu_activity(system, wanted, job, device);
    } else if (kind == "platform") {
      device.info.share_error = "its sensor covers the whole board";
    } else if (device.measured()) {
      const bool of_socket = number < sockets && (kind == "cpu" || memories > 1 || number > 0);
      const auto socket = of_socket ? std::optional<std::size_t>(number) : std::nullopt;
      add_share_sensors(device, "CPU time", [=] { return job->of(socket); });
    } else if (kind == "cpu" && number < sockets) {
      add_estimate_activity(cpu_share(system, number, sockets), job, number, device);
    } else if (kind == "ram") {
      add_estimate_activity(cpu_share(system, 0, 1), job, std::nullopt, device);
    }
  }
  return scopes;
}

}  // namespace joulemark::detail::inline devices_folder

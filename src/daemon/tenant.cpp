#include "daemon/tenant.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <cmath>

#include "base/json.h"
#include "base/text.h"
#include "devices/gpu_users.h"

namespace joulemark::detail::inline daemon_folder {
namespace {

using Lock = GpuControl::ClockState::Lock;

/// The kernel checks a file's mode and the job's cgroup when it is opened, so having it open
/// proves the right to use the GPU.
void check_proof(const GpuControl& gpu, const File& proof) {
  const Path path = gpu.device_file();
  if (path.empty()) return;
  struct stat wanted{};
  struct stat given{};
  const bool same = proof && stat(path.c_str(), &wanted) == 0 &&
                    fstat(proof.descriptor(), &given) == 0 && S_ISCHR(given.st_mode) &&
                    given.st_rdev == wanted.st_rdev;
  if (same && (fcntl(proof.descriptor(), F_GETFL) & (O_ACCMODE | O_PATH)) == O_RDWR) return;
  throw Error(text("this process has not shown that it may use {}", path.native()),
              "Ask the scheduler for that GPU");
}

void check_within(int amount, const Range& range, const char* unit) {
  if (amount >= range.least && amount <= range.most) return;
  throw Error(text("{} {} is outside what is allowed", amount, unit),
              text("Choose from {} to {} {}", range.least, range.most, unit));
}

}  // namespace

std::string Tenant::who() const { return text("process {} of user {}", peer_.process, peer_.user); }

const std::shared_ptr<GpuControl>& Tenant::gpu_named(const std::string& key) const {
  if (const auto reason = ended_.find(key); reason != ended_.end()) throw Error(reason->second);
  for (const auto& gpu : service_.gpus) {
    if (gpu->key() == key) return gpu;
  }
  throw Error(text("joulemarkd grants no settings of {}", key),
              "It leaves out GPUs with MIG, and those that the administrator did not choose");
}

int Tenant::found_watts(const GpuControl& gpu) const {
  const auto lease = leases_.find(gpu.key());
  return static_cast<int>(
      (lease == leases_.end() ? gpu.limits().current : lease->second.found_limit()).value);
}

/// Never above the limit that was there, which may be the administrator's cap.
Range Tenant::watts_of(const GpuControl& gpu) const {
  if (!service_.watts)
    throw Error("joulemarkd grants no power limits here",
                "An administrator can allow them with --watts");
  const GpuControl::Limits limits = gpu.limits();
  const Range range{
      std::max(static_cast<int>(std::ceil(limits.least.value)), service_.watts->least),
      std::min({found_watts(gpu), static_cast<int>(limits.most.value), service_.watts->most})};
  if (range.least <= range.most) return range;
  throw Error(text("the limit of {} lies outside what joulemarkd grants", gpu.key()),
              "An administrator can widen --watts");
}

/// A lease ends by unlocking. So root needs no permission only where the driver rules out a lock.
std::optional<Range> Tenant::clocks_of(const GpuControl& gpu) const {
  if (service_.megahertz || service_.shared) return service_.megahertz;
  try {
    if (had_clock_.contains(gpu.key()) || gpu.clock_state().lock != Lock::unknown) return Range{};
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it may still have a power limit.
  }
  return std::nullopt;
}

Json Tenant::ranges_of(const std::string& key) const {
  const GpuControl& gpu = *gpu_named(key);
  const auto pair = [](const Range& range) { return Json::array({range.least, range.most}); };
  const auto clocks = clocks_of(gpu);
  return {{"watts", service_.watts ? pair(watts_of(gpu)) : Json()},
          {"found_watts", service_.watts ? Json(found_watts(gpu)) : Json()},
          {"megahertz", clocks ? pair(*clocks) : Json()}};
}

std::optional<Error> Tenant::objection_to(const GpuControl& gpu) const {
  if (service_.book->is_revoked(gpu.key()))
    return Error(text("an administrator has revoked the lease of {}", gpu.key()), "Ask them why");
  for (const GpuUser& other : users_of(gpu, {peer_.process})) {
    if (other.user != peer_.user && !other.descends)
      return Error(text("another user has a process on {}, which a setting would slow", gpu.key()),
                   "Use a GPU that you have to yourself");
  }
  return std::nullopt;
}

void Tenant::lock_clock(Lease& lease, const GpuControl& gpu, int megahertz) {
  const auto allowed = clocks_of(gpu);
  if (!allowed)
    throw Error("joulemarkd grants no clocks here",
                "An administrator can allow them with --clocks");
  check_within(megahertz, *allowed, "MHz");
  // Later, it would show what is left of our own.
  if (!had_clock_.contains(gpu.key()) && gpu.clock_state().lock == Lock::shown)
    throw Error(text("somebody has set the clock of {}, and it is left as it is", gpu.key()),
                "Tune the power limit, or ask an administrator to reset the clock");
  lease.lock_clock(megahertz);
  had_clock_.insert(gpu.key());
}

void Tenant::note(const GpuControl& gpu, const Lease& lease) const {
  LeaseBook::Entry entry{
      .process = peer_.process, .user = peer_.user, .megahertz = lease.locked_clock()};
  if (const auto limit = lease.lowered_limit()) entry.watts = static_cast<int>(limit->value);
  service_.book->note(gpu.key(), entry);
}

Json Tenant::change(const Request& request, const File& proof) {
  const auto& gpu = gpu_named(request.gpu);
  const bool is_new = !leases_.contains(request.gpu);
  if (is_new && service_.shared) check_proof(*gpu, proof);
  Lease& lease =
      leases_.try_emplace(request.gpu, gpu, service_.journals, *service_.clock).first->second;
  try {
    if (const auto objection = is_new ? objection_to(*gpu) : std::nullopt) throw Error(*objection);
    if (request.verb == Request::Verb::limit) {
      const Range watts = watts_of(*gpu);
      if (request.amount != found_watts(*gpu)) check_within(request.amount, watts, "W");
      lease.set_limit({static_cast<double>(request.amount)});
    } else if (request.verb == Request::Verb::clock) {
      lock_clock(lease, *gpu, request.amount);
    } else if (request.verb == Request::Verb::unlock) {
      lease.unlock_clock();
    } else if (is_new && !service_.megahertz) {
      std::ignore = watts_of(*gpu);
    }
  } catch (const Error&) {
    if (is_new) leases_.erase(request.gpu);
    throw;
  }
  if (is_new) service_.log(text("{} holds {}", who(), request.gpu));
  note(*gpu, lease);
  if (request.verb != Request::Verb::held) return Json::object();
  return {{"megahertz", or_null(lease.locked_clock())}};
}

void Tenant::let_go(const std::string& key) {
  const auto lease = leases_.extract(key);
  if (!lease) {
    if (!ended_.contains(key)) std::ignore = gpu_named(key);
    return;
  }
  try {
    lease.mapped().restore();
  } catch (const Error&) {
    service_.book->remove(key);
    throw;
  }
  service_.book->remove(key);
  service_.log(text("restored {} after {}", key, who()));
}

void Tenant::review(const std::string& key) {
  const GpuControl& gpu = *gpu_named(key);
  if (const auto objection = objection_to(gpu)) {
    ended_.emplace(key, *objection);
    service_.log(objection->cause());
    let_go(key);
  } else if (is_stopped(peer_.process)) {
    leases_.at(key).restore();
    note(gpu, leases_.at(key));
  }
}

void Tenant::review() {
  for (auto next = leases_.begin(); next != leases_.end();) {
    try {
      review(std::string(next++->first));
    } catch (const Error& error) {
      service_.log(error.what());
    }
  }
}

void Tenant::end() {
  while (!leases_.empty()) {
    try {
      let_go(std::string(leases_.begin()->first));
    } catch (const Error& error) {
      service_.log(error.what());
    }
  }
}

}  // namespace joulemark::detail::inline daemon_folder

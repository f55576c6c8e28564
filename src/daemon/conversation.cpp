#include "daemon/conversation.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmath>

#include "base/json.h"
#include "base/text.h"
#include "daemon/lease.h"
#include "daemon/rate_limit.h"
#include "wire/protocol.h"

namespace joulemark::detail::inline daemon_folder {
namespace {

constexpr Nanos longest_message_time = 5s;
/// Clients that measure ask at least every five seconds.
constexpr Nanos longest_silence = 60s;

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

class Conversation {
 public:
  Conversation(const Service& service, std::string who) : service_(service), who_(std::move(who)) {}

  [[nodiscard]] bool holds_leases() const { return !leases_.empty(); }

  Json answer(const Request& request, const File& proof) {
    using enum Request::Verb;
    if (request.verb == devices)
      return service_.feed != nullptr ? service_.feed->devices() : Json();
    if (request.verb == energy) return service_.feed != nullptr ? service_.feed->counts() : Json();
    const auto& gpu = gpu_named(request.gpu);
    if (request.verb == range) return ranges_of(*gpu);
    if (request.verb == release) {
      let_go(request.gpu);
    } else {
      change(request, gpu, proof);
    }
    return Json::object();
  }

  void end() {
    while (!leases_.empty()) {
      try {
        let_go(std::string(leases_.begin()->first));
      } catch (const Error& error) {
        service_.log(error.what());
      }
    }
  }

 private:
  [[nodiscard]] const std::shared_ptr<GpuControl>& gpu_named(const std::string& key) const {
    for (const auto& gpu : service_.gpus) {
      if (gpu->key() == key) return gpu;
    }
    throw Error(text("joulemarkd grants no settings of {}", key),
                "It leaves out GPUs with MIG, and those that the administrator did not choose");
  }

  [[nodiscard]] int found_watts(const GpuControl& gpu) const {
    const auto lease = leases_.find(gpu.key());
    return static_cast<int>(
        (lease == leases_.end() ? gpu.limits().current : lease->second.found_limit()).value);
  }

  /// Never above the limit that was there, which may be the administrator's cap.
  [[nodiscard]] Range watts_of(const GpuControl& gpu) const {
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

  [[nodiscard]] Json ranges_of(const GpuControl& gpu) const {
    const auto pair = [](const Range& range) { return Json::array({range.least, range.most}); };
    return {{"watts", service_.watts ? pair(watts_of(gpu)) : Json()},
            {"found_watts", service_.watts ? Json(found_watts(gpu)) : Json()},
            {"megahertz", service_.megahertz ? pair(*service_.megahertz) : Json()}};
  }

  void change(const Request& request, const std::shared_ptr<GpuControl>& gpu, const File& proof) {
    const bool is_new = !leases_.contains(request.gpu);
    if (is_new && service_.wants_proof) check_proof(*gpu, proof);
    Lease& lease =
        leases_.try_emplace(request.gpu, gpu, service_.journals, *service_.clock).first->second;
    try {
      if (request.verb == Request::Verb::hold) {
        if (!service_.megahertz) std::ignore = watts_of(*gpu);
      } else if (request.verb == Request::Verb::limit) {
        const Range watts = watts_of(*gpu);
        if (request.amount != found_watts(*gpu)) check_within(request.amount, watts, "W");
        lease.set_limit({static_cast<double>(request.amount)});
      } else if (const auto& allowed = service_.megahertz) {
        check_within(request.amount, *allowed, "MHz");
        lease.lock_clock(request.amount);
      } else {
        throw Error("joulemarkd grants no clocks here",
                    "An administrator can allow them with --clocks");
      }
    } catch (const Error&) {
      if (is_new) leases_.erase(request.gpu);
      throw;
    }
    if (is_new) service_.log(text("{} holds {}", who_, request.gpu));
  }

  void let_go(const std::string& key) {
    const auto lease = leases_.extract(key);
    if (!lease) return;
    lease.mapped().restore();
    service_.log(text("restored {} after {}", key, who_));
  }

  const Service& service_;
  std::string who_;
  std::map<std::string, Lease> leases_;
};

}  // namespace

std::string refusal_line(const Error& error) {
  return dump({{"error", error.cause()}, {"remedy", error.remedy()}});
}

void converse(LineSocket& socket, const Service& service, int process, const std::string& who) {
  const File death(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));
  if (!death && errno == ESRCH) return;
  Conversation conversation(service, who);
  RateLimit requests(200, 50);
  for (Nanos silence = longest_message_time; socket.await(now() + silence, death);
       silence = conversation.holds_leases() ? latest_time : longest_silence) {
    const auto line = socket.read_line(longest_request, now() + longest_message_time);
    const auto request = line ? parse_request(*line) : std::nullopt;
    service.clock->sleep(requests.take(service.clock->time()));
    std::string reply;
    try {
      if (!request)
        throw Error("that is no request", "Use a joulemark that is not newer than joulemarkd");
      reply = dump(conversation.answer(*request, socket.take_file()));
    } catch (const Error& error) {
      reply = refusal_line(error);
    }
    if (!socket.write_line(reply, now() + longest_message_time) || !request) break;
  }
  conversation.end();
}

}  // namespace joulemark::detail::inline daemon_folder

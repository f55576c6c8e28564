#include <mutex>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "devices/backends.h"
#include "wire/link.h"

namespace joulemark::detail::inline devices_folder {
namespace {

constexpr Nanos daemon_patience = 2s;

/// The daemon's counters. It says when it will next update them, so it is asked once for each
/// update.
class DaemonCounters {
 public:
  DaemonCounters(Path socket, Link link) : socket_(std::move(socket)), link_(std::move(link)) {}

  Reading read(const std::string& id) {
    const std::lock_guard lock(mutex_);
    if (now() >= next_update_) refresh();
    // A daemon that was started anew may count from elsewhere.
    const bool restarted = std::exchange(instance_read_.try_emplace(id, instance_).first->second,
                                         instance_) != instance_;
    if (restarted) return {Outcome::lost, 0, "joulemarkd was restarted"};
    const auto count = counts_.find(id);
    if (count != counts_.end()) return Reading::of(count->second);
    return Reading::failure(error_.empty() ? "joulemarkd could not read its counter" : error_);
  }

 private:
  void refresh() {
    counts_.clear();
    error_.clear();
    try {
      if (link_.broken()) link_ = Link(socket_);
      const auto reply = link_.ask({Request::Verb::energy}, daemon_patience);
      instance_ = reply.at("instance");
      counts_ = reply.at("counts");
      next_update_ =
          now() + std::clamp<Nanos>(Nanos(reply.at("next_ns").get<std::int64_t>()), 1ms, 1s);
      return;
    } catch (const Error& error) {
      error_ = error.cause();
    } catch (const nlohmann::json::exception&) {
      error_ = "joulemarkd's answer makes no sense";
    }
    next_update_ = now() + 100ms;
  }

  std::mutex mutex_;
  Path socket_;
  Link link_;
  Nanos next_update_{};
  std::string instance_;
  std::map<std::string, std::string> instance_read_;  ///< By each device's sensor.
  std::map<std::string, std::int64_t> counts_;
  std::string error_;
};

Finding ask_daemon(const Path& socket) {
  Link link(socket);
  const auto listed = link.ask({Request::Verb::devices}, daemon_patience);
  const auto counters = std::make_shared<DaemonCounters>(socket, std::move(link));
  std::vector<Device> devices;
  for (const auto& entry : listed.at("devices")) {
    const std::string id = entry.at("id");
    devices.push_back(make_device(id, entry.at("name")));
    devices.back().probe({{.scale = entry.at("scale"),
                           .range = entry.at("range"),
                           .period = Nanos(listed.at("period_ns").get<std::int64_t>()),
                           .source = socket},
                          [counters, id] { return counters->read(id); }});
  }
  if (devices.empty())
    return absent("joulemarkd runs, but has no CPU counters to serve",
                  "See `sudo joulemark doctor`");
  return found(std::move(devices), "Ask an administrator to check joulemarkd's log");
}

}  // namespace

Finding find_daemon(const System& /*system*/) {
  const Path socket = daemon_socket();
  if (!path_exists(socket) && errno == ENOENT) {  // A first exception would slow every start.
    const SystemError error = unreachable(socket, ENOENT);
    return absent(error.cause(), error.remedy());
  }
  try {
    return ask_daemon(socket);
  } catch (const Error& error) {
    const auto* system = dynamic_cast<const SystemError*>(&error);
    const int code = system != nullptr ? system->code() : 0;
    Finding finding{Availability::failed, error.cause(), error.remedy()};
    if (code == EACCES || contains(error.cause(), "not in the group"))
      finding.state = Availability::denied;
    return finding;
  } catch (const nlohmann::json::exception&) {
    return {Availability::failed, "joulemarkd's answer makes no sense", "Check JOULEMARK_SOCKET"};
  }
}

}  // namespace joulemark::detail::inline devices_folder

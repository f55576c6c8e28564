// joulemarkd: the one program that runs as root. docs/daemon.md says what it trusts and why.

#include <grp.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <set>

#include "base/clock.h"
#include "base/errors.h"
#include "base/options.h"
#include "base/text.h"
#include "daemon/caretaker.h"
#include "daemon/lease.h"
#include "devices/discovery.h"
#include "joulemark/version.h"
#include "listener.h"
#include "wire/protocol.h"

namespace joulemark::detail {
namespace {

constexpr std::string_view usage = R"(Usage: joulemarkd [options]

Serves coarse CPU energy, and leases of GPU settings, to one group of users.

{}
By default, it grants limits from a card's least up to the one that it has. The
journal is kept beside the socket.

Examples:
  joulemarkd --group research --watts 150-300
  joulemarkd --watts none
)";

constexpr auto table = std::to_array<Option>(
    {{"group", 0, "NAME", "the group whose members are served (default joulemark)"},
     {"socket", 0, "PATH", "where to listen (default /run/joulemark/socket)"},
     {"watts", 0, "MIN-MAX", "the power limits to grant, or none"},
     {"clocks", 0, "MIN-MAX", "the clocks to grant, in MHz (default none)"},
     {"gpus", 0, "LIST", "grant settings only of these, such as gpu:0,gpu:1"},
     {"version", 0, "", "show the version"}});

struct DaemonOptions {
  std::string group = "joulemark";
  Path socket = default_socket;
  std::optional<Range> watts = Range{};
  std::optional<Range> megahertz;
  std::vector<std::string> gpus;
};

void log_line(const std::string& message) {
  write_fully(STDERR_FILENO, text("joulemarkd: {}\n", message));
}

/// Nothing if all that was asked for has been printed.
std::optional<DaemonOptions> parse_options(int count, char** words) {
  const auto line = read_command_line("joulemarkd", table, std::span(words, count));
  if (!line) {
    write_fully(STDOUT_FILENO, text(usage, options_help(table)));
    return std::nullopt;
  }
  if (!line->operands.empty())
    throw UsageError("joulemarkd does not take " + in_quotes(line->operands.front()),
                     "See `joulemarkd --help`");
  DaemonOptions options;
  for (const auto& [name, value] : line->options) {
    if (name == "group") options.group = value;
    if (name == "socket") options.socket = value;
    if (name == "watts") options.watts = Range::parse(value, "--watts");
    if (name == "clocks") options.megahertz = Range::parse(value, "--clocks");
    if (name == "gpus") options.gpus = split(value + ",", ',');
    if (name != "version") continue;
    write_fully(STDOUT_FILENO, text("joulemarkd {}\n", version()));
    return std::nullopt;
  }
  return options;
}

gid_t group_named(const std::string& name) {
  if (const group* found = getgrnam(name.c_str())) return found->gr_gid;
  if (const auto number = parse_integer(name);
      number && *number >= 0 && *number < std::numeric_limits<gid_t>::max())
    return static_cast<gid_t>(*number);
  throw Error(text("there is no group {}", in_quotes(name)),
              "Make it with `groupadd --system`, or name another with --group");
}

/// A card with MIG has other tenants, whom its limit would slow down too.
std::vector<std::shared_ptr<GpuControl>> granted_gpus(const Inventory& inventory,
                                                      const std::vector<std::string>& chosen) {
  std::set<std::string> unmatched(chosen.begin(), chosen.end());
  unmatched.erase("");
  std::vector<std::shared_ptr<GpuControl>> gpus;
  for (const Device& device : inventory.devices) {
    if (!device.control) continue;
    const bool named = unmatched.erase(device.info.id) + unmatched.erase(device.control->key()) > 0;
    if ((named || chosen.empty()) && !device.info.shared) gpus.push_back(device.control);
  }
  // It may only be lost for now, which must not take the others along.
  for (const std::string& name : unmatched)
    log_line(text("--gpus has {}, which is no GPU here. See `joulemark doctor`.", in_quotes(name)));
  return gpus;
}

/// Readable once a signal asks us to end. Make it before any thread.
File signals_to_end() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  File file(signalfd(-1, &signals, SFD_CLOEXEC));
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return file;
}

void serve(const DaemonOptions& options) {
  const File signals = signals_to_end();
  umask(0022);
  const Path folder = std::filesystem::absolute(options.socket).parent_path();
  const Path journals = folder / "leases";
  mkdir(folder.c_str(), 0755);
  prepare_journal_folder(journals);

  // NVML keeps the GPUs open, so it is left alone if there is nothing to set or to restore.
  const bool with_gpus =
      options.watts || options.megahertz || !options.gpus.empty() || !journals_in(journals).empty();
  setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);  // Or CUDA might be started, to find its order.
  const Inventory inventory =
      discover(System::current(), {"nvml", "amdgpu", "powercap", "perf", "amd_energy"}, with_gpus);
  EnergyFeed feed(inventory.devices);
  feed.tick();
  std::map<std::string, std::string> ids;
  for (const Device& device : inventory.devices) {
    if (device.control) ids.emplace(device.control->key(), device.info.id);
  }
  const Service service{.feed = &feed,
                        .gpus = granted_gpus(inventory, options.gpus),
                        .watts = options.watts,
                        .megahertz = options.megahertz,
                        .journals = journals,
                        .log = log_line,
                        .book = std::make_shared<LeaseBook>(ids)};
  Caretaker caretaker(inventory, journals, log_line);
  caretaker.restore_all();

  Listener listener(options.socket, group_named(options.group));
  for (const Finding& finding : inventory.findings) {
    if (finding.state != Availability::ok && finding.state != Availability::absent)
      log_line(finding.reason);
  }
  log_line(text("serving {} counters and {} GPUs on {}", feed.size(), service.gpus.size(),
                options.socket.native()));
  // A driver that hangs must not stop the counters.
  const auto caring = system_clock().repeat(
      [&] {
        caretaker.restore_all();
        return 2s;
      },
      0ns);
  std::array<pollfd, 2> watched{
      {{signals.descriptor(), POLLIN, 0}, {listener.descriptor(), POLLIN, 0}}};
  while (watched[0].revents == 0) {
    const timespec limit = as_timespec(std::max(feed.tick() - now(), 0ns));
    ppoll(watched.data(), watched.size(), &limit, nullptr) > 0 ? listener.accept_one(service)
                                                               : listener.tidy();
  }
}

}  // namespace
}  // namespace joulemark::detail

int main(int count, char** words) try {
  if (const auto options = joulemark::detail::parse_options(count, words))
    joulemark::detail::serve(*options);
  return 0;
} catch (const std::exception& error) {
  joulemark::detail::log_line(error.what());
  return dynamic_cast<const joulemark::detail::UsageError*>(&error) != nullptr ? 2 : 1;
}

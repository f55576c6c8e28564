#include "proxy/server_devices.h"

#include <algorithm>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "devices/gpu_users.h"

namespace joulemark::detail::inline proxy_folder {
namespace {

/// As /proc names them among a process's files.
std::set<std::string> sockets_on(int port) {
  constexpr std::string_view listening = "0A";
  std::set<std::string> sockets;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    // Listening sockets come first.
    for (const std::string& line : split(read_file(table, 1U << 20U).value_or(""), '\n')) {
      std::vector<std::string> cells = split(line, ' ');
      std::erase(cells, "");
      if (cells.size() > 9 && cells[1].ends_with(text(":{:04X}", port)) && cells[3] == listening)
        sockets.insert(text("socket:[{}]", cells[9]));
    }
  }
  return sockets;
}

}  // namespace

std::vector<int> listeners_on(int port) {
  const std::set<std::string> sockets = sockets_on(port);
  const auto listens = [&](const Path& file) {
    std::error_code ignored;
    return sockets.contains(std::filesystem::read_symlink(file, ignored));
  };
  std::vector<int> processes;
  for (const Path& folder : sockets.empty() ? std::vector<Path>() : list_folder("/proc")) {
    const auto process = parse_integer(folder.filename().native());
    if (process && std::ranges::any_of(list_folder(folder / "fd"), listens))
      processes.push_back(static_cast<int>(*process));
  }
  return processes;
}

std::vector<std::string> devices_of_server(const std::vector<Device>& visible,
                                           const std::vector<int>& server) {
  std::vector<std::string> others;
  std::vector<std::string> used;
  int gpus = 0;
  for (const Device& device : visible) {
    if (!device.info.in_total) continue;
    if (kind_of(device.info.id) != "gpu") {
      others.push_back(device.info.id);
      continue;
    }
    if (!device.integrated) ++gpus;
    const auto users = device.control ? users_of(*device.control, server) : std::vector<GpuUser>();
    if (std::ranges::any_of(users, &GpuUser::descends)) used.push_back(device.info.id);
  }
  if (gpus < 2) return {};
  // A server in a container does not descend from the process that has its port.
  if (used.empty()) {
    throw Error(text("the driver does not show which of the {} GPUs the server uses", gpus),
                "Start the server first, or name its GPUs, as in --devices gpu:0");
  }
  used.insert(used.end(), others.begin(), others.end());
  return used;
}

}  // namespace joulemark::detail::inline proxy_folder

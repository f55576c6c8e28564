#include "daemon/guardian.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "base/errors.h"
#include "base/process.h"
#include "base/text.h"
#include "daemon/caretaker.h"
#include "daemon/conversation.h"
#include "daemon/lease.h"
#include "devices/discovery.h"
#include "wire/link.h"

namespace joulemark::detail::inline daemon_folder {
namespace {

Path usable_journal_folder() {
  const std::vector<Path> folders = journal_folders();
  try {
    mkdir(folders.front().parent_path().c_str(), 0755);
    prepare_journal_folder(folders.front());
    return folders.front();
  } catch (const Error&) {
    if (geteuid() == 0 && path_exists(folders.front())) throw;
  }
  prepare_journal_folder(folders.back());
  return folders.back();
}

/// It must keep no pipe open that somebody waits on.
void let_go_of_files() {
  const File nowhere("/dev/null", O_WRONLY);
  dup2(nowhere.descriptor(), STDOUT_FILENO);
  dup2(nowhere.descriptor(), STDERR_FILENO);
  for (const Path& entry : list_folder("/proc/self/fd")) {
    const int file = number_after(entry.filename().native(), "").value_or(0);
    if (file > STDERR_FILENO && file != nowhere.descriptor()) close(file);
  }
}

/// A scheduler sends these to all of a job's processes, and SIGKILL soon after.
void hang_up_on_signals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  std::thread([] {
    sigset_t ending;
    sigemptyset(&ending);
    for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&ending, signal);
    int signal = 0;
    sigwait(&ending, &signal);
    shutdown(STDIN_FILENO, SHUT_RDWR);
  }).detach();
}

}  // namespace

std::vector<Path> journal_folders() {
  return {std::filesystem::absolute(daemon_socket()).parent_path() / "leases",
          text("/dev/shm/joulemark-leases-{}", geteuid())};
}

std::vector<Path> others_journal_folders() {
  std::vector<Path> folders = list_folder("/dev/shm", "joulemark-leases-");
  std::erase(folders, journal_folders().back());
  return folders;
}

File start_guardian(std::vector<std::string> command) {
  std::array<int, 2> ends{};
  int code = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? 0 : errno;
  File our_end(code == 0 ? ends[0] : -1);
  const File other(code == 0 ? ends[1] : -1);
  const std::vector<char*> words = pointers_to(command);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, other.descriptor(), STDIN_FILENO);
  pid_t id = 0;
  if (code == 0) code = posix_spawn(&id, words.front(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0)
    throw SystemError(code, text("cannot start {}", in_quotes(command.front())),
                      "Install joulemark again");
  while (waitpid(id, nullptr, 0) < 0 && errno == EINTR) {
  }
  return our_end;
}

int guard() {
  ucred client{};
  socklen_t size = sizeof client;
  if (getsockopt(STDIN_FILENO, SOL_SOCKET, SO_PEERCRED, &client, &size) != 0) return 2;
  // As nobody's child, in a session of its own, it gets no signal that is meant for the program.
  if (const pid_t id = fork(); id != 0) return id < 0 ? 1 : 0;
  setsid();
  LineSocket socket{File(STDIN_FILENO)};
  try {
    let_go_of_files();
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);  // Or CUDA might be started, to find its order.
    hang_up_on_signals();
    umask(0022);
    prctl(PR_SET_NAME, guardian_name);
    const std::string clocks = environment(clocks_variable).value_or("");
    Service service{
        .megahertz = clocks.empty() ? std::nullopt : Range::parse(clocks, clocks_variable),
        .journals = usable_journal_folder(),
        .log = [](const std::string&) {},
        .shared = false};
    const Inventory inventory = discover(System::current(), {"nvml", "amdgpu"}, true);
    for (const Device& device : inventory.devices) {
      if (device.control && !device.info.shared) service.gpus.push_back(device.control);
    }
    std::set<std::string> keys = converse(socket, service, {client.pid, client.uid});
    shutdown(STDIN_FILENO, SHUT_RDWR);
    Caretaker caretaker(inventory, service.journals, service.log);
    while (true) {
      std::erase_if(keys, [&](const std::string& key) { return caretaker.restore(key); });
      if (keys.empty()) break;
      std::this_thread::sleep_for(500ms);
    }
    return 0;
  } catch (const Error& error) {
    socket.write_line(refusal_line(error), now() + 1s);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the client sees it leave.
  }
  return 1;
}

}  // namespace joulemark::detail::inline daemon_folder

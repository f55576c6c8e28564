#include "stacks/tool.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <array>
#include <csignal>

#include "base/errors.h"
#include "base/process.h"
#include "base/text.h"

namespace joulemark::detail::inline stacks_folder {

Path own_folder() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
}

std::optional<Path> find_tool(const std::string& name) {
  std::vector<std::string> folders = split(environment("PATH").value_or(""), ':');
  folders.insert(folders.begin(), own_folder());
  for (const Path folder : folders) {
    if (folder.is_absolute() && access((folder / name).c_str(), X_OK) == 0) return folder / name;
  }
  return std::nullopt;
}

std::vector<std::string> command_line(const Path& program, const std::string& arguments) {
  std::vector<std::string> words = split(arguments, ' ');
  words.insert(words.begin(), program);
  return words;
}

File memory_file() {
  File file(memfd_create("joulemark", MFD_CLOEXEC));
  if (!file)
    throw SystemError(errno, "cannot make a file in memory", "Raise the limit on open files");
  return file;
}

Path path_of(const File& file) { return text("/proc/self/fd/{}", file.descriptor()); }

Tool::Tool(std::vector<std::string> command, std::vector<std::string> variables, int input,
           int output) {
  // The first of two with one name holds.
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  const std::vector<char*> arguments = pointers_to(command);
  const std::vector<char*> environment_block = pointers_to(variables);
  const File nothing("/dev/null", O_RDWR);
  Pipe errors = open_pipe();
  errors_ = std::move(errors.reader);
  const File& writer = errors.writer;
  id_ = writer ? fork() : -1;
  if (id_ < 0)
    throw SystemError(errno, "cannot start " + command.front(),
                      "Raise the limits on processes and open files");
  if (id_ > 0) return;
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const struct sigaction standard{};
  sigaction(SIGINT, &standard, nullptr);
  sigprocmask(SIG_SETMASK, &standard.sa_mask, nullptr);
  dup2(input < 0 ? nothing.descriptor() : input, STDIN_FILENO);
  dup2(output < 0 ? nothing.descriptor() : output, STDOUT_FILENO);
  dup2(writer.descriptor(), STDERR_FILENO);
  execve(arguments.front(), arguments.data(), environment_block.data());
  _exit(127);
}

Tool::~Tool() {
  if (await_end()) return;
  kill(-id_, SIGKILL);
  await_end(1s);
}

void Tool::interrupt() {
  if (!await_end()) kill(id_, SIGINT);
}

bool Tool::await_end(Nanos patience) {
  constexpr std::size_t most_kept = 16'384;
  for (const Nanos deadline = now() + patience; errors_;) {
    pollfd readable{.fd = errors_.descriptor(), .events = POLLIN};
    if (poll(&readable, 1, static_cast<int>(std::max<Nanos>(deadline - now(), 0ns) / 1ms)) <= 0)
      return false;
    std::array<char, 4096> buffer{};
    const ssize_t count = read(errors_.descriptor(), buffer.data(), buffer.size());
    if (count > 0 && messages_.size() < most_kept) messages_.append(buffer.data(), count);
    if (count > 0) continue;
    errors_ = File();
    waitpid(id_, nullptr, 0);
  }
  return true;
}

Nanos cpu_time_of(pid_t process) {
  clockid_t clock = 0;
  return clock_getcpuclockid(process, &clock) == 0 ? read_clock(clock) : 0ns;
}

}  // namespace joulemark::detail::inline stacks_folder

#include "record/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include <thread>
#include "base/errors.h"
#include "base/file.h"
#include "base/process.h"
#include "base/secrets.h"
#include "base/text.h"

namespace joulemark::detail::inline record_folder {
namespace {

std::vector<std::string> with_inherited(const std::vector<std::string>& variables) {
  std::vector<std::string> all;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view inherited = *entry;
    const auto replaces = [&](const std::string& variable) {
      return inherited.starts_with(variable.substr(0, variable.find('=') + 1));
    };
    if (std::ranges::none_of(variables, replaces)) all.emplace_back(inherited);
  }
  all.insert(all.end(), variables.begin(), variables.end());
  return all;
}

/// A signal that is ignored, as a hang-up is under nohup, asks nothing.
bool asks_to_end(int signal) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  return (signal == SIGTERM || signal == SIGHUP || signal == SIGINT) &&
         action.sa_handler != SIG_IGN;
}

/// Runs `work`, which must not return, in a child that shares our memory. Returns as `fork` does.
template <class Work>
[[gnu::noinline]] pid_t spawn(const Work& work) {
  // posix_spawn could neither set a tracer nor run a script that has no #! line.
  // NOLINTNEXTLINE(bugprone-unsafe-functions,clang-analyzer-security.insecureAPI.vfork)
  const pid_t id = vfork();
  if (id == 0) work();  // NOLINT(clang-analyzer-unix.Vfork)
  return id;
}

struct Adopted {
  pid_t id = 0;
  std::string name;
  bool detached = false;  ///< It has a session of its own.
};

/// Our own children that still run. As a subreaper, we inherit the command's orphans.
std::vector<Adopted> adopted_processes() {
  pid_t ended = 0;
  while ((ended = waitpid(-1, nullptr, WNOHANG)) > 0) {
  }
  std::vector<Adopted> all;
  if (ended < 0) return all;
  for (const Path& process : list_folder("/proc")) {
    const auto id = parse_integer(process.filename().native());
    if (!id) continue;
    // After the name, which may hold anything: state, parent, group, session.
    const std::string stat = read_word(process / "stat");
    const auto fields = split(trim(stat.substr(stat.rfind(')') + 1)), ' ');
    if (fields.size() > 3 && parse_integer(fields[1]) == getpid()) {
      all.push_back({static_cast<pid_t>(*id), read_word(process / "comm"),
                     parse_integer(fields[3]) != getsid(0)});
    }
  }
  std::erase_if(all, [](const Adopted& process) { return process.name == witness_name; });
  return all;
}

}  // namespace

SignalGate::SignalGate() {
  sigemptyset(&awaited_);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM,
                           SIGABRT, SIGXCPU, SIGPWR, SIGWINCH}) {
    sigaddset(&awaited_, signal);
  }
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) sigaddset(&awaited_, signal);
  // A closed pipe or a file size limit must be an error to handle, not the end of the recorder.
  sigset_t blocked = awaited_;
  sigaddset(&blocked, SIGPIPE);
  sigaddset(&blocked, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &blocked, &inherited_mask_);
  // If SIGCHLD stayed ignored, the command's exit status would be thrown away.
  const struct sigaction standard{};
  sigaction(SIGCHLD, &standard, &inherited_child_action_);
}

std::optional<siginfo_t> SignalGate::next(std::optional<Nanos> timeout) const {
  const Nanos deadline = now() + timeout.value_or(0ns);
  while (true) {
    const timespec limit = as_timespec(std::max(deadline - now(), 0ns));
    siginfo_t signal{};
    if (sigtimedwait(&awaited_, &signal, timeout ? &limit : nullptr) > 0) return signal;
    if (errno != EINTR) return std::nullopt;
  }
}

std::optional<int> SignalGate::request_to_end(Nanos patience) const {
  for (const Nanos end = now() + patience; const auto signal = next(end - now());) {
    if (asks_to_end(signal->si_signo)) return signal->si_signo;
  }
  return std::nullopt;
}

void SignalGate::restore_in_child() const {
  sigaction(SIGCHLD, &inherited_child_action_, nullptr);
  pthread_sigmask(SIG_SETMASK, &inherited_mask_, nullptr);
}

namespace {

const char* remedy_for_launch(const std::string& program, int code) {
  if (code != ENOENT) return "Check that it is a program that you may execute";
  if (!contains(program, "/") && path_exists(program))
    return "For the file in this folder, put ./ or an interpreter such as python before its name";
  return "Check its name and PATH; for shell syntax, use sh -c '...'";
}

}  // namespace

LaunchError::LaunchError(const std::string& program, int code)
    : Error(text("cannot run {}: {}", in_quotes(masked(program)), errno_text(code)),
            remedy_for_launch(program, code)),
      status_(code == ENOENT ? 127 : 126) {}

Child::Child(const SignalGate& gate, std::vector<std::string> command)
    : gate_(gate),
      command_(std::move(command)),
      relay_(std::make_unique<SignalRelay>(gate.awaited(), command_)) {}

void Child::launch(std::vector<std::string> variables, const Streams& streams, bool sampled) {
  for (const Adopted& process : adopted_processes()) strangers_.insert(process.id);
  variables = with_inherited(variables);
  const std::vector<char*> arguments = pointers_to(command_);
  const std::vector<char*> environment_block = pointers_to(variables);
  // The pipe closes when exec succeeds, and carries errno when it does not.
  Pipe failure = open_pipe();
  if (!failure.reader) throw LaunchError(command_.front(), errno);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  relay_->begin();
  // It borrows our memory until exec, which saves copying the page tables. So it only makes system
  // calls, and this process has no signal handlers that could run in it.
  auto become_command = [&] {
    gate_.restore_in_child();
    if (sampled) prctl(PR_SET_PTRACER, getppid());
    for (int standard = 0; standard < std::ssize(streams); ++standard) {
      if (streams[standard] >= 0) dup2(streams[standard], standard);
    }
    execvpe(arguments.front(), arguments.data(), environment_block.data());
    const int code = errno;
    write_fully(failure.writer.descriptor(), {reinterpret_cast<const char*>(&code), sizeof code});
    _exit(127);
  };
  id_ = spawn(become_command);
  if (id_ < 0) throw LaunchError(command_.front(), errno);
  failure.writer = File();
  if (int code = 0; read_fully(failure.reader, {reinterpret_cast<char*>(&code), sizeof code}) > 0) {
    waitpid(id_, nullptr, 0);
    throw LaunchError(command_.front(), code);
  }
}

int Child::wait(std::optional<Nanos> grace) {
  Nanos deadline = latest_time;
  while (true) {
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended != id_) continue;
      relay_->end();
      return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    for (const int signal : relay_->release(id_)) {
      kill(id_, signal);
      told_to_end_ = told_to_end_ || asks_to_end(signal);
    }
    if (now() >= deadline) {
      kill(id_, SIGKILL);
      deadline = latest_time;
    }
    const auto signal =
        gate_.next(std::min(deadline, relay_->next_due().value_or(latest_time)) - now());
    if (!signal || signal->si_signo == SIGCHLD) continue;
    if (asks_to_end(signal->si_signo) && !std::exchange(interrupted_, true) && grace)
      deadline = now() + *grace;
    relay_->hold(*signal, id_);
  }
}

std::optional<Warning> Child::left_running() const {
  if (interrupted_) return std::nullopt;
  std::vector<std::string> names;
  // Helpers that end when their parent does need a moment to notice.
  for (const Nanos deadline = now() + 200ms; now() < deadline; std::this_thread::sleep_for(5ms)) {
    names.clear();
    for (const Adopted& process : adopted_processes()) {
      if (!strangers_.contains(process.id) && process.name != guardian_name)
        names.push_back(in_quotes(process.name));
    }
    if (names.empty()) return std::nullopt;
  }
  return Warning{"left-running",
                 text("The command left {} running, and measuring ended with the command. To "
                      "include that work, have it wait, as with `wait` in a shell.",
                      listed(names, 3))};
}

void Child::terminate_orphans(bool in_any_case) const {
  if (!told_to_end_ && !in_any_case) return;
  std::set<pid_t> told;
  // Each one that ends may leave orphans of its own.
  for (const Nanos deadline = now() + 2s; now() < deadline; std::ignore = gate_.next(20ms)) {
    std::vector<Adopted> orphans = adopted_processes();
    std::erase_if(orphans, [&](const Adopted& process) {
      return process.detached || strangers_.contains(process.id);
    });
    if (orphans.empty()) return;
    for (const Adopted& orphan : orphans) {
      if (told.insert(orphan.id).second) kill(orphan.id, SIGTERM);
    }
  }
}

}  // namespace joulemark::detail::inline record_folder

#include "record/witness.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/text.h"

namespace joulemark::detail::inline record_folder {
namespace {

[[noreturn]] void bear_witness(const sigset_t& signals, int questions, int answers) {
  std::array<Nanos, NSIG> seen{};
  std::array<pollfd, 2> sources{
      {{signalfd(-1, &signals, SFD_NONBLOCK), POLLIN}, {questions, POLLIN}}};
  while (true) {
    poll(sources.data(), sources.size(), -1);
    for (signalfd_siginfo signal{}; read(sources[0].fd, &signal, sizeof signal) > 0;)
      seen[signal.ssi_signo % NSIG] = now();
    if (sources[1].revents == 0) continue;
    unsigned asked = 0;
    if (read(questions, &asked, sizeof asked) <= 0 ||
        write(answers, &seen[asked % NSIG], sizeof(Nanos)) <= 0)
      _exit(0);
  }
}

}  // namespace

Witness::Witness(const sigset_t& signals, bool own_group, const std::vector<std::string>& command) {
  Pipe questions = open_pipe(O_NONBLOCK);
  Pipe answers = open_pipe(O_NONBLOCK);
  if (!questions.reader || !answers.reader) return;
  questions_ = std::move(questions.writer);
  answers_ = std::move(answers.reader);
  const std::size_t room = read_file("/proc/self/cmdline", 1U << 21U).value_or("").size();
  std::string title = text("{} {}", witness_name, join(command, " "));
  title.resize(room > 0 ? room - 1 : 0);
  const pid_t parent = getpid();
  // A fork without a signal at its end, so that no wait for "any child" sees it.
  id_ = static_cast<pid_t>(syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L));
  if (id_ > 0 && own_group) setpgid(id_, id_);
  if (id_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(0);
  prctl(PR_SET_NAME, witness_name);
  title.copy(program_invocation_name, title.size());
  bear_witness(signals, questions.reader.descriptor(), answers.writer.descriptor());
}

void Witness::dismiss() const {
  if (id_ > 0) kill(id_, SIGKILL);
}

Witness::~Witness() {
  dismiss();
  if (id_ > 0) waitpid(id_, nullptr, __WALL);
}

Nanos Witness::last_saw(int signal) const {
  Nanos time{};
  if (id_ < 0) return time;
  pollfd answer{answers_.descriptor(), POLLIN};
  while (read(answer.fd, &time, sizeof time) > 0) {  // Answers that came too late.
  }
  const bool answered = write(questions_.descriptor(), &signal, sizeof signal) > 0 &&
                        poll(&answer, 1, 2000) > 0 && read(answer.fd, &time, sizeof time) > 0;
  return answered ? time : 0ns;
}

}  // namespace joulemark::detail::inline record_folder

#include "record/witness.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <utility>

#include "base/text.h"

namespace joulemark::detail::inline record_folder {
namespace {

/// What a witness needs for its work.
struct Post {
  sigset_t signals;
  pid_t parent;
  Pipe questions = open_pipe(O_NONBLOCK);
  Pipe answers = open_pipe(O_NONBLOCK);
};

void end_with(pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(0);
}

[[noreturn]] void bear_witness(const Post& post) {
  const int questions = post.questions.reader.descriptor();
  std::array<Nanos, NSIG> seen{};
  std::array<pollfd, 2> sources{
      {{signalfd(-1, &post.signals, SFD_NONBLOCK), POLLIN}, {questions, POLLIN}}};
  while (true) {
    poll(sources.data(), sources.size(), -1);
    for (signalfd_siginfo signal{}; read(sources[0].fd, &signal, sizeof signal) > 0;)
      seen[signal.ssi_signo % NSIG] = now();
    if (sources[1].revents == 0) continue;
    unsigned asked = 0;
    if (read(questions, &asked, sizeof asked) <= 0 ||
        write(post.answers.writer.descriptor(), &seen[asked % NSIG], sizeof(Nanos)) <= 0)
      _exit(0);
  }
}

/// Its first answer is its id.
int stand_apart(void* given) {
  const Post& post = *static_cast<const Post*>(given);
  end_with(post.parent);
  setpgid(0, 0);
  const pid_t id = getpid();
  if (write(post.answers.writer.descriptor(), &id, sizeof id) <= 0) _exit(0);
  bear_witness(post);
}

/// Zero if none comes.
template <class Answer>
Answer next_answer(const File& answers) {
  Answer answer{};
  pollfd source{answers.descriptor(), POLLIN};
  return poll(&source, 1, 2000) > 0 && read(source.fd, &answer, sizeof answer) > 0 ? answer
                                                                                   : Answer{};
}

}  // namespace

Witnesses::Witnesses(const sigset_t& signals, const std::vector<std::string>& command) {
  Post in_group{signals, getpid()};
  Post apart{signals, in_group.parent};
  for (auto [witness, post] : {std::pair{&in_group_, &in_group}, std::pair{&apart_, &apart}}) {
    if (!post->questions.reader || !post->answers.reader) return;
    *witness = {std::move(post->questions.writer), std::move(post->answers.reader)};
  }
  const std::size_t room = read_file("/proc/self/cmdline", 1U << 21U).value_or("").size();
  std::string title = text("{} {}", witness_name, join(command, " "));
  title.resize(room > 0 ? room - 1 : 0);
  // A fork without a signal at its end, so that no wait for "any child" sees it.
  in_group_.id = static_cast<pid_t>(syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L));
  if (in_group_.id != 0) return;

  end_with(in_group.parent);
  prctl(PR_SET_NAME, witness_name);
  title.copy(program_invocation_name, title.size());
  // The first starts the second within its own memory, which costs far less than another fork.
  static std::array<std::max_align_t, 4096> stack;
  clone(stand_apart, stack.data() + stack.size(), CLONE_VM | CLONE_PARENT, &apart);
  close(apart.answers.writer.descriptor());
  bear_witness(in_group);
}

void Witnesses::await() {
  if (in_group_.id > 0 && apart_.id == 0) apart_.id = next_answer<pid_t>(apart_.answers);
}

void Witnesses::dismiss() {
  await();
  for (const pid_t id : {in_group_.id, apart_.id}) {
    if (id > 0) kill(id, SIGKILL);
  }
}

Witnesses::~Witnesses() {
  dismiss();
  for (const pid_t id : {in_group_.id, apart_.id}) {
    if (id > 0) waitpid(id, nullptr, __WALL);
  }
}

Nanos Witnesses::last_saw(Place place, int signal) {
  await();
  const Witness& witness = place == Place::apart ? apart_ : in_group_;
  if (witness.id <= 0) return 0ns;
  for (Nanos late{}; read(witness.answers.descriptor(), &late, sizeof late) > 0;) {
  }
  const bool asked = write(witness.questions.descriptor(), &signal, sizeof signal) > 0;
  return asked ? next_answer<Nanos>(witness.answers) : 0ns;
}

}  // namespace joulemark::detail::inline record_folder

// The CUDA driver loads the library that CUDA_INJECTION64_PATH names when a process starts CUDA,
// and calls its InitializeInjection. In a PyTorch process, this one then starts a thread that
// follows each GPU's default stream, and tells the recorder of stacks. It takes no signal, keeps no
// descriptor, and ends with the recorder, when another CUDA library is loaded, or at exit.

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <new>

#include "company.h"
#include "stream_follower.h"

namespace joulemark::detail::beacon {
namespace {

constexpr int most_gpus = 64;
constexpr std::int64_t between_messages = 100 * millisecond;

Driver cuda;
char* socket_name;
std::atomic<pid_t> owner;
pthread_t thread;
std::atomic<bool> exiting;
/// By ordinal. They are never freed, as the program's contexts are not.
std::array<StreamFollower*, most_gpus> followers;

void rest(std::int64_t length) {
  const timespec pause{0, length};
  nanosleep(&pause, nullptr);
}

/// Before the driver is unloaded. A thread that hangs in it must not hold up the exit.
void stop_following() {
  if (owner != getpid() || exiting.exchange(true)) return;
  timespec deadline{};
  clock_gettime(CLOCK_REALTIME, &deadline);
  ++deadline.tv_sec;
  pthread_timedjoin_np(thread, nullptr, &deadline);
}

/// A message that the recorder has no room for is kept. False once there is no recorder.
bool send_messages() {
  const int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (sender < 0) return true;
  const Address address(socket_name);
  const bool is_heard = connect(sender, address.get(), address.size) == 0;
  for (StreamFollower* follower : followers) {
    if (is_heard && follower != nullptr && follower->message.count > 0 &&
        send(sender, &follower->message, sizeof(Message), MSG_NOSIGNAL) > 0)
      follower->message.count = 0;
  }
  close(sender);
  return is_heard;
}

void attach_to_contexts() {
  int count = 0;
  int mode = Driver::capture_mode_relaxed;  // Or our queries would spoil the capture of a graph.
  if (cuda.device_count(&count) != Driver::success ||
      cuda.exchange_capture_mode(&mode) != Driver::success)
    return;  // CUDA may still be starting.
  static void* spare;
  for (int ordinal = 0; ordinal < std::min(count, most_gpus); ++ordinal) {
    if (spare == nullptr) spare = std::malloc(sizeof(StreamFollower));
    if (followers[ordinal] != nullptr || spare == nullptr) continue;
    auto* follower = new (spare) StreamFollower;
    if (!follower->attach(cuda, ordinal)) continue;
    followers[ordinal] = follower;
    spare = nullptr;
    std::atexit(stop_following);  // Again, to come before the handlers that CUDA has added since.
  }
}

void* follow(void* /*unused*/) {
  // The sampler of stacks slows down after two minutes too.
  const std::int64_t early_until = boot_time() + 120'000 * millisecond;
  std::int64_t sent = boot_time();
  for (std::int64_t busy_at = 0; !exiting;) {
    const std::int64_t time = boot_time();
    if (time - sent > between_messages) {
      if (!send_messages() || !is_pytorch_alone()) return nullptr;
      attach_to_contexts();
      sent = time;
    }
    for (StreamFollower* follower : followers) {
      if (follower != nullptr && follower->tick()) busy_at = time;
    }
    const bool is_at_rest = time - busy_at > 5'000 * millisecond;
    rest((is_at_rest ? 10 : time < early_until ? 1 : 2) * millisecond);
  }
  for (StreamFollower* follower : followers) {
    if (follower != nullptr) follower->tick();
  }
  send_messages();
  return nullptr;
}

/// CUDA itself may not be called here, because it is in the middle of starting.
void start_following() {
  const char* name = secure_getenv(socket_variable);
  if (name == nullptr || socket_name != nullptr || !is_pytorch_alone() || !cuda.load()) return;
  socket_name = strdup(name);
  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  if (socket_name != nullptr && pthread_create(&thread, nullptr, follow, nullptr) == 0) {
    owner = getpid();
    pthread_setname_np(thread, "joulemark");
    std::atexit(stop_following);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace
}  // namespace joulemark::detail::beacon

// NOLINTNEXTLINE(readability-identifier-naming): the driver's name for it.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  joulemark::detail::beacon::start_following();
  return 1;  // Success, since the program must run in any case.
}

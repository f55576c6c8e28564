// The part of the fake libcuda.so.1 that works behind the program: a default stream with events, on
// the first GPU. It aborts at each misuse that would harm a real program.

#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <thread>

#include "fake_cuda.h"

namespace {

constexpr int not_ready = 600;
constexpr int capture_implicit = 906;
constexpr double event_seconds = 3e-6;
constexpr double clock_gain = 1.0001;  // The GPU's clock is not the host's.
constexpr std::size_t queue_length = 1024;

enum Capture : std::uint8_t { none, on_own_stream, on_blocking_stream };

struct Event {
  double reached = -1;
  int context = 0;
};

struct Queue {
  std::mutex mutex;  // As the driver's lock, which a blocking copy holds.
  std::deque<double> ends;
  double busy_until = 0;
  std::atomic<int> context = 0;  // Odd while there is one.
  int capture = none;
  int events = 0;
};
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it must outlast the threads at exit.
Queue& queue = *new Queue;
thread_local int capture_mode = 0;

void forbid(bool misuse, const char* what) {
  if (!misuse) return;
  std::fprintf(stderr, "fake CUDA: %s\n", what);
  std::abort();
}

void check_query() {
  forbid(queue.capture != none && capture_mode != 2, "a query spoiled a capture");
}

void sleep_until(double time) {
  std::this_thread::sleep_for(std::chrono::duration<double>(time - fake::boot_seconds()));
}

/// Waits for room. Returns when the GPU starts on it.
double enqueue(std::unique_lock<std::mutex>& lock, double seconds) {
  for (;;) {
    while (!queue.ends.empty() && queue.ends.front() <= fake::boot_seconds())
      queue.ends.pop_front();
    if (queue.ends.size() < queue_length) break;
    const double room = queue.ends[queue_length / 16];
    lock.unlock();
    sleep_until(room);
    lock.lock();
  }
  const double start = std::max(queue.busy_until, fake::boot_seconds());
  queue.ends.push_back(queue.busy_until = start + seconds);
  return start;
}

}  // namespace

void fake::inject() {
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  if (void* library = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr)
    reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))();
}

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

/// A kernel of that length and power, which needs the key `load`.
void fakeLaunch(double seconds, double watts) {
  const fake::Gpu& gpu = *fake::visible().front();
  std::unique_lock lock(queue.mutex);
  const double start = enqueue(lock, seconds);
  gpu.set_load(watts, start);
  gpu.set_load(gpu.number("watts"), start + seconds);
}

/// If it `locks`, no other thread's call returns meanwhile.
void fakeWait(int locks) {
  std::unique_lock lock(queue.mutex);
  const double end = queue.busy_until;
  if (locks == 0) lock.unlock();
  sleep_until(end);
}

void fakeCapture(int kind) {
  const std::lock_guard lock(queue.mutex);
  queue.capture = kind;
}

int fakeEventCount() { return queue.events; }

int cuDevicePrimaryCtxRetain(void** context, int device) {
  forbid(device != 0, "a context was made on a GPU that the program does not use");
  queue.context |= 1;
  *context = &queue;
  return 0;
}

int cuDevicePrimaryCtxReset() {
  ++queue.context;
  return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) {
  *flags = 0;
  *active = device == 0 ? queue.context % 2 : 0;
  return 0;
}

int cuCtxGetId(void* /*context*/, unsigned long long* id) {
  *id = queue.context;
  return 0;
}

int cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return 0;
}

int cuStreamIsCapturing(void* /*stream*/, int* status) {
  const std::lock_guard lock(queue.mutex);
  *status = 0;
  return queue.capture == on_blocking_stream ? capture_implicit : 0;
}

int cuStreamQuery(void* /*stream*/) {
  const std::lock_guard lock(queue.mutex);
  check_query();
  return fake::boot_seconds() < queue.busy_until ? not_ready : 0;
}

int cuEventCreate(Event** event, unsigned /*flags*/) {
  *event = new Event{.context = queue.context};
  return 0;
}

int cuEventRecord(Event* event, void* /*stream*/) {
  std::unique_lock lock(queue.mutex);
  forbid(event->context != queue.context, "an event outlived its context");
  event->reached = enqueue(lock, event_seconds) + event_seconds;
  ++queue.events;
  return 0;
}

int cuEventQuery(Event* event) {
  const std::lock_guard lock(queue.mutex);
  check_query();
  forbid(event->context != queue.context, "an event outlived its context");
  return fake::boot_seconds() < event->reached ? not_ready : 0;
}

int cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  const std::lock_guard lock(queue.mutex);
  forbid(start->reached < 0 || end->reached > fake::boot_seconds(), "an event was timed too soon");
  *milliseconds = static_cast<float>(1e3 * clock_gain * (end->reached - start->reached));
  return 0;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

#include "mark/client.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "mark/loss.h"

namespace joulemark::detail::mark {
namespace {

constexpr std::size_t most_recorders = 8;

struct Parked;

/// A recorder that this process marks for.
struct Destination {
  char* run;          ///< Null if the slot is free.
  std::uint32_t id;   ///< Never reused, and 0 if the slot is free.
  std::int64_t file;  ///< Names this process's latest file; 0 until there is one.
  off_t size;
  Loss loss;
  Parked* parked;

  void tell_loss() { loss.tell(run); }
};

/// One thread's place in one destination's file.
struct Stream {
  std::uint32_t destination;
  bool failed;  ///< Its latest marks were lost.
  void* chunk;
  std::size_t chunk_size;
  Record* next;
  Record* last;  ///< It and the next are kept free, for `lost` and `sealed`.
  std::uint64_t task;
  std::array<std::uint64_t, 256> defined;  ///< A cache: a name that drops out is defined again.
};

/// The rest of a chunk whose thread has ended, for the next thread to go on in.
struct Parked {
  Stream stream;
  Parked* next;
};

struct Thread {
  std::uint32_t epoch;
  std::size_t slots;  ///< No stream beyond these is in use.
  std::array<Stream, most_recorders> streams;
};

// The mutex guards what is not atomic. Marking takes it only for a new chunk or epoch.
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_once_t once = PTHREAD_ONCE_INIT;
pthread_key_t exit_key;
std::array<Destination, most_recorders> destinations;
std::uint32_t last_id;
std::uint32_t forks;
std::uint32_t acting_for;
/// Changes whenever the destinations do, and is 0 until the environment has been read.
std::atomic<std::uint32_t> epoch;
std::atomic<std::uint32_t> current_ticket;
thread_local Thread* own_thread;

/// Holds the mutex, and keeps the caller's errno.
class Guard {
 public:
  Guard() { pthread_mutex_lock(&mutex); }
  ~Guard() {
    pthread_mutex_unlock(&mutex);
    errno = saved_;
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;

 private:
  int saved_ = errno;
};

std::int64_t boot_time() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

void publish() {
  const bool any =
      std::ranges::any_of(destinations, [](const Destination& d) { return d.id != 0; });
  current_ticket = any ? forks + 1 : 0;
  ++epoch;
}

bool add_destination(const char* run, std::size_t length) {
  auto* slot = std::ranges::find(destinations, 0U, &Destination::id);
  if (length == 0 || length >= PATH_MAX || slot == destinations.end()) return false;
  for (const Destination& known : destinations) {
    if (known.id != 0 && std::string_view(known.run) == std::string_view(run, length)) return true;
  }
  char* copy = strndup(run, length);
  if (copy != nullptr) *slot = {copy, ++last_id};
  return copy != nullptr;
}

void store(Record* at, Kind kind, std::uint64_t key, std::uint64_t value) {
  at->value = value;
  std::atomic_ref(at->tag).store(key << 8U | static_cast<std::uint8_t>(kind),
                                 std::memory_order_release);
}

void store_bytes(Stream& stream, Kind kind, std::uint64_t key, std::string_view bytes) {
  std::memcpy(stream.next + 1, bytes.data(), bytes.size());
  store(stream.next, kind, key, bytes.size());
  stream.next += 1 + records_for_text(bytes.size());
}

void leave_chunk(Stream& stream) {
  if (stream.chunk == nullptr) return;
  store(stream.next, Kind::sealed, 0, 0);
  munmap(stream.chunk, stream.chunk_size);
  stream.chunk = stream.next = stream.last = nullptr;
}

void release_parked(Destination& destination) {
  while (Parked* parked = destination.parked) {
    destination.parked = parked->next;
    leave_chunk(parked->stream);
    std::free(parked);
  }
}

void remove_destination(Destination& destination) {
  release_parked(destination);
  std::free(destination.run);
  destination = {};
  publish();
}

Destination* destination_of(const Stream& stream) {
  auto* found = std::ranges::find(destinations, stream.destination, &Destination::id);
  return stream.destination != 0 && found != destinations.end() ? found : nullptr;
}

void at_thread_exit(void* thread) {
  const Guard guard;
  for (Stream& stream : static_cast<Thread*>(thread)->streams) {
    Destination* destination = destination_of(stream);
    if (destination != nullptr) destination->tell_loss();
    const bool useful = destination != nullptr && stream.chunk != nullptr;
    if (auto* parked = useful ? static_cast<Parked*>(std::malloc(sizeof(Parked))) : nullptr) {
      *parked = {stream, destination->parked};
      destination->parked = parked;
    } else {
      leave_chunk(stream);
    }
  }
  std::free(thread);
  own_thread = nullptr;
}

[[gnu::destructor]] void at_process_exit() {
  if (pthread_mutex_trylock(&mutex) != 0) return;
  for (Destination& destination : destinations) destination.tell_loss();
  pthread_mutex_unlock(&mutex);
}

/// The chunks are not inherited, so the child starts its own file.
void in_forked_child() {
  if (own_thread != nullptr) *own_thread = {};
  for (Destination& destination : destinations) {
    while (Parked* parked = destination.parked) {
      destination.parked = parked->next;
      std::free(parked);
    }
    destination = {destination.run, destination.id};
  }
  ++forks;
  publish();
  pthread_mutex_unlock(&mutex);
}

void read_environment() {
  pthread_key_create(&exit_key, at_thread_exit);
  pthread_atfork([] { pthread_mutex_lock(&mutex); }, [] { pthread_mutex_unlock(&mutex); },
                 in_forked_child);
  const Guard guard;
  // A privileged program must not write where its caller tells it to.
  if (const char* run = secure_getenv(folder_variable)) {
    add_destination(run, std::strlen(run));
    const char* outer = secure_getenv(outer_folders_variable);
    while (outer != nullptr && *outer != '\0') {
      const std::size_t length = std::strcspn(outer, "\n");
      add_destination(outer, length);
      outer += length + (outer[length] == '\n' ? 1 : 0);
    }
  }
  publish();
}

void initialize() {
  if (epoch.load(std::memory_order_acquire) == 0) pthread_once(&once, read_environment);
}

/// Growing a file past this limit would raise SIGXFSZ, and kill the program.
bool within_size_limit(off_t size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || static_cast<rlim_t>(size) <= limit.rlim_cur;
}

/// The file for the next chunk. No descriptor is kept: the program might close it, and use its
/// number for something else.
int open_file(Destination& destination) {
  for (bool usable = destination.size < static_cast<off_t>(full_file);; usable = false) {
    if (!usable) destination.file = destination.size = 0;
    if (destination.file == 0) destination.file = boot_time();
    PathBuffer path;
    std::snprintf(path.data(), path.size(), "%s/%s/%d-%lld", destination.run, folder_name, getpid(),
                  static_cast<long long>(destination.file));
    const bool fresh = destination.size == 0;
    const int file = open(path.data(), O_RDWR | O_CLOEXEC | (fresh ? O_CREAT : 0), 0666);
    // The lock lasts as long as the mapping, and tells a recorder that the file may still change.
    if (file >= 0) flock(file, LOCK_SH);
    if (fresh || (file < 0 && errno != ENOENT)) return file;
    struct stat status{};
    if (file >= 0 && fstat(file, &status) == 0 && status.st_nlink > 0) return file;
    if (file >= 0) close(file);
  }
}

/// Null on failure, and errno says why.
void* map_chunk(Destination& destination, std::size_t size) {
  const int file = open_file(destination);
  if (file < 0) return nullptr;
  if (destination.size == 0) release_parked(destination);  // They would keep old files in use.
  const auto length = static_cast<off_t>(size);
  // With its blocks reserved, a full disk is an error here and not a SIGBUS later.
  int code = within_size_limit(destination.size + length)
                 ? posix_fallocate(file, destination.size, length)
                 : EFBIG;
  void* chunk = MAP_FAILED;
  if (code == 0)
    chunk = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, destination.size);
  if (code == 0) code = errno;
  close(file);
  errno = code;
  if (chunk == MAP_FAILED) return nullptr;
  madvise(chunk, size, MADV_DONTFORK);
  destination.size += length;
  return chunk;
}

std::uint32_t own_id(long call) {
  return acting_for != 0 ? acting_for : static_cast<std::uint32_t>(syscall(call));
}

bool adopt_chunk(Destination& destination, Stream& stream, std::ptrdiff_t needed) {
  while (Parked* parked = destination.parked) {
    destination.parked = parked->next;
    stream = parked->stream;
    std::free(parked);
    if (stream.last - stream.next > needed) return true;
    leave_chunk(stream);
    stream.chunk_size = std::min<std::size_t>(stream.chunk_size, 4 * getpagesize());
  }
  return false;
}

/// Chunks start at one page and double, so that a thread that marks little costs little.
bool start_chunk(Destination& destination, Stream& stream) {
  const auto size = std::clamp<std::size_t>(2 * stream.chunk_size, getpagesize(), largest_chunk);
  void* chunk = map_chunk(destination, size);
  if (chunk == nullptr) return false;
  const ChunkHeader header{chunk_magic, static_cast<std::uint32_t>(size), own_id(SYS_getpid),
                           own_id(SYS_gettid)};
  std::memcpy(chunk, &header, sizeof header);
  const std::size_t records = size / sizeof(Record);
  stream = {.destination = stream.destination,
            .chunk = chunk,
            .chunk_size = size,
            .next = static_cast<Record*>(chunk) + 1,
            .last = static_cast<Record*>(chunk) + records - 2};
  return true;
}

/// Whether its run has ended.
bool is_over(const Destination& destination) {
  PathBuffer path;
  std::snprintf(path.data(), path.size(), "%s/%s/%s", destination.run, folder_name, closed_name);
  return access(path.data(), F_OK) == 0 || (errno == ENOENT && destination.loss.folder_is_gone());
}

/// Finds room for `needed` records. If there is none, a mark that `counts` is counted as lost.
[[gnu::noinline]] bool next_chunk(Stream& stream, std::ptrdiff_t needed, bool counts) {
  const Guard guard;
  Destination* destination = destination_of(stream);
  if (destination == nullptr) return false;
  Loss& loss = destination->loss;
  const std::int64_t time = boot_time();
  const bool failed = stream.failed;
  if (failed && loss.is_too_soon(time)) {
    if (counts) loss.add_mark();
    return false;
  }
  Stream old = stream;
  const bool adopted = stream.chunk == nullptr && adopt_chunk(*destination, stream, needed + 2);
  if (!adopted && is_over(*destination)) {
    remove_destination(*destination);
    return false;
  }
  if (!adopted && !start_chunk(*destination, stream)) {
    loss.note(destination->run, errno, time);
    if (counts) loss.add_mark();
    destination->tell_loss();
    if (stream.chunk != nullptr) store(stream.next++, Kind::lost, 0, 0);
    leave_chunk(stream);
    stream.chunk_size = 0;  // A small one may still fit.
    stream.failed = true;
    return false;
  }
  leave_chunk(old);
  store(stream.next++, Kind::thread, own_id(SYS_gettid), time);
  stream.task = 0;
  loss.note_success();
  destination->tell_loss();
  if (failed) {
    store(stream.next++, Kind::lost, 0, 0);
    ++epoch;  // The text of a name may be among what was lost.
  }
  return true;
}

/// Makes room for `extra` records, after writing the name and the task if they are new.
bool prepare(Stream& stream, const Name& name, std::uint64_t task, std::ptrdiff_t extra,
             bool counts) {
  if (stream.destination == 0) return false;
  std::uint64_t& defined = stream.defined[name.key % stream.defined.size()];
  const std::size_t length = std::min(name.text.size(), longest_name);
  const auto needed = extra + 2 + static_cast<std::ptrdiff_t>(records_for_text(length));
  if (stream.last - stream.next < needed && !next_chunk(stream, needed, counts)) return false;
  if (defined != name.key && name.text.data() != nullptr) {
    store_bytes(stream, Kind::name, name.key, {name.text.begin(), name.text.begin() + length});
    defined = name.key;
  }
  if (task != stream.task) store(stream.next++, Kind::task, 0, stream.task = task);
  return true;
}

[[gnu::noinline]] Thread* refresh_thread() {
  initialize();
  const Guard guard;
  if (own_thread == nullptr) {
    own_thread = static_cast<Thread*>(std::calloc(1, sizeof(Thread)));
    if (own_thread == nullptr) return nullptr;
    pthread_setspecific(exit_key, own_thread);
  }
  own_thread->epoch = epoch;
  own_thread->slots = 0;
  for (std::size_t slot = 0; slot < most_recorders; ++slot) {
    Stream& stream = own_thread->streams[slot];
    if (stream.destination != destinations[slot].id) {
      leave_chunk(stream);
      stream = {};
    }
    stream.destination = destinations[slot].id;
    if (stream.destination != 0) own_thread->slots = slot + 1;
  }
  return own_thread;
}

template <class Visit>
void for_each_stream(Visit visit) {
  Thread* thread = own_thread;
  if (thread == nullptr || thread->epoch != epoch.load(std::memory_order_acquire)) {
    thread = refresh_thread();
  }
  for (std::size_t slot = 0; thread != nullptr && slot < thread->slots; ++slot) {
    visit(thread->streams[slot]);
  }
}

}  // namespace

std::uint32_t ticket() noexcept {
  initialize();
  return current_ticket.load(std::memory_order_relaxed);
}

std::uint64_t generation() noexcept {
  initialize();
  return epoch.load(std::memory_order_acquire);
}

std::int64_t stamp(Kind kind, const Name& name, std::uint64_t task) noexcept {
  // The clock is read late at a region's start and early at its end, to keep our work outside it.
  std::int64_t time = kind == Kind::end ? boot_time() : 0;
  for_each_stream([&](Stream& stream) {
    if (!prepare(stream, name, task, 1, true)) return;
    if (time == 0) time = boot_time();
    store(stream.next++, kind, name.key, time);
  });
  return time != 0 ? time : boot_time();
}

void stamp_at(Kind kind, const Name& name, std::int64_t time, std::uint64_t task) noexcept {
  for_each_stream([&](Stream& stream) {
    if (prepare(stream, name, task, 1, kind <= Kind::resume))
      store(stream.next++, kind, name.key, time);
  });
}

void cancel(std::uint64_t region, std::int64_t begun, std::uint64_t task) noexcept {
  stamp_at(Kind::cancel, {region}, begun, task);
}

void delay(std::int64_t time, std::int64_t length) noexcept {
  for_each_stream([&](Stream& stream) {
    if (prepare(stream, {}, stream.task, 1, false)) store(stream.next++, Kind::delay, length, time);
  });
}

void add_work(const Name& unit, double amount, std::uint64_t region, std::uint64_t task) noexcept {
  for_each_stream([&](Stream& stream) {
    if (!prepare(stream, unit, task, 2, false)) return;
    if (region != 0) store(stream.next++, Kind::work_for, region, boot_time());
    store(stream.next++, Kind::work, unit.key, std::bit_cast<std::uint64_t>(amount));
  });
}

void note_request(std::uint64_t key, std::string_view bytes) noexcept {
  const auto records = static_cast<std::ptrdiff_t>(1 + records_for_text(bytes.size()));
  for_each_stream([&](Stream& stream) {
    if (prepare(stream, {}, stream.task, records, true))
      store_bytes(stream, Kind::request, key, bytes);
  });
}

bool attach(const char* run) noexcept {
  initialize();
  const Guard guard;
  const bool added = add_destination(run, std::strlen(run));
  publish();
  return added;
}

void detach(const char* run) noexcept {
  const Guard guard;
  for (Destination& destination : destinations) {
    if (destination.id == 0 || std::strcmp(destination.run, run) != 0) continue;
    destination.tell_loss();
    remove_destination(destination);
  }
}

void act_for(std::uint32_t process) noexcept {
  const Guard guard;
  acting_for = process;
}

}  // namespace joulemark::detail::mark

#include "record/sampler.h"

#include <algorithm>

#include "joulemark/error.h"

namespace joulemark::detail::inline record_folder {
namespace {

/// The time between readings while a demand is unmet.
constexpr Nanos hurried_cadence = 2ms;
constexpr Nanos slow_read = 1ms;
constexpr int slow_reads_to_move = 3;
constexpr int quick_reads_to_return = 40;
constexpr Nanos hung_read = 50ms;
constexpr Nanos longest_wait_for_company = 100ms;

}  // namespace

/// A thread that has slept finds the caches cold, and pays for every page that it touches. So what
/// runs at each tick is marked hot, here and in the sensors, which makes the linker keep it
/// together.
///
/// Everything is guarded by `mutex`, except that a slot's poller belongs to its lane's thread.
struct Sampler::Shared : std::enable_shared_from_this<Shared> {
  struct Slot {
    Poller poller;
    std::size_t lane = 0;
    Demand met;
    std::optional<Nanos> reading_since;
    int slow_reads = 0;
    int quick_reads = 0;
  };
  using Lock = std::unique_lock<std::mutex>;

  struct Lane {
    std::unique_ptr<Routine> routine;
    Nanos tick{};
  };

  explicit Shared(Clock& given) : clock(given) {}

  Clock& clock;
  std::mutex mutex;
  std::condition_variable wake_callers;
  std::vector<Slot> slots;
  std::vector<Lane> lanes;
  std::size_t waiting = 0;  ///< Callers of `request`.
  Batch queue;
  Demand demand;
  bool stopping = false;

  /// Moves the slots that `moves` accepts to a thread that has none, if the system grants one.
  template <class Predicate>
  bool open_lane(Predicate moves) {
    std::size_t lane = 0;
    while (lane < lanes.size() && std::ranges::count(slots, lane, &Slot::lane) > 0) ++lane;
    if (lane < lanes.size()) {
      lanes[lane].routine->wake();
    } else {
      try {
        lanes.push_back(
            {clock.repeat([self = shared_from_this(), lane,
                           batch = Batch()]() mutable { return self->turn(lane, batch); },
                          0ns)});
      } catch (const std::system_error&) {
        return false;
      }
    }
    for (Slot& slot : slots) {
      if (moves(slot)) slot.lane = lane;
    }
    return true;
  }

  [[nodiscard]] bool has_company(const Slot& slot) const {
    return std::ranges::count(slots, slot.lane, &Slot::lane) > 1;
  }

  void rescue_from_hangs() {
    for (const Slot& stuck : slots) {
      if (stuck.reading_since && clock.time() - *stuck.reading_since > hung_read &&
          has_company(stuck)) {
        open_lane([&](const Slot& slot) { return slot.lane == stuck.lane && &slot != &stuck; });
      }
    }
  }

  [[gnu::hot]] void serve(Slot& slot, Nanos slack, Lock& lock, Batch& batch) {
    const Demand wanted = demand;
    slot.reading_since = clock.time();
    lock.unlock();
    const Nanos took = slot.poller.poll(wanted, slack, batch);
    lock.lock();
    slot.reading_since.reset();
    slot.met = slot.poller.met();
    if (batch.samples.empty()) return;
    for (const Sample& sample : batch.samples) queue.samples.push_back(sample);
    for (Fault& fault : batch.faults) queue.faults.push_back(std::move(fault));
    batch.samples.clear();
    batch.faults.clear();
    slot.slow_reads = took > slow_read ? slot.slow_reads + 1 : 0;
    if ((slot.slow_reads >= slow_reads_to_move || took > hung_read) && has_company(slot) &&
        !stopping) {
      open_lane([&](const Slot& other) { return &other == &slot; });
    }
    slot.quick_reads = took > slow_read ? 0 : std::min(slot.quick_reads + 1, quick_reads_to_return);
    if (slot.quick_reads == quick_reads_to_return && !stopping) rejoin(slot);
  }

  /// Once its costly sensors are read only rarely, a device no longer needs a thread of its own.
  void rejoin(Slot& slot) {
    for (const Slot& other : slots) {
      if (other.lane >= slot.lane || other.quick_reads < quick_reads_to_return ||
          other.reading_since)
        continue;
      slot.lane = other.lane;
      lanes[slot.lane].routine->wake();
    }
  }

  [[nodiscard]] Nanos cadence_of(std::size_t lane) const {
    Nanos cadence = 1h;
    for (const Slot& slot : slots) {
      if (slot.lane == lane) cadence = std::min(cadence, slot.poller.cadence());
    }
    return cadence;
  }

  /// Returns the time until the lane's next turn.
  [[gnu::hot]] Nanos turn(std::size_t lane, Batch& batch) {
    Lock lock(mutex);
    if (stopping) return 1h;
    // Sensors update on round periods. Polling a little off them slides across the updates, and so
    // finds their times far more exactly than one interval.
    const Nanos cadence = cadence_of(lane) / 1000 * 983;
    const Nanos time = clock.time();
    Nanos tick = lanes[lane].tick;
    const bool regular = time >= tick;
    if (regular) tick = time - tick < cadence / 2 ? tick + cadence : time + cadence;
    const Nanos slack = regular ? cadence / 2 : 0ns;
    Nanos next_due = time + 1h;
    Nanos waiting_due = next_due;
    bool behind = false;
    for (Slot& slot : slots) {
      if (slot.lane != lane) continue;
      if (slot.poller.next_due() <= time + slack || !slot.met.includes(demand))
        serve(slot, slack, lock, batch);
      if (stopping) return 1h;
      if (slot.lane != lane) continue;
      Nanos& due = slot.poller.can_wait() ? waiting_due : next_due;
      due = std::min(due, slot.poller.next_due());
      behind = behind || !slot.met.includes(demand);
    }
    // An estimate's reading goes along with a sensor's, if that comes soon after it is due.
    if (next_due > waiting_due + longest_wait_for_company) next_due = waiting_due;
    // Ticks at which nothing would be due are slept through.
    if (next_due > tick + cadence / 2) tick += (next_due - tick + cadence / 2) / cadence * cadence;
    lanes[lane].tick = tick;
    if (waiting > 0) wake_callers.notify_all();
    return behind ? std::min(tick - clock.time(), hurried_cadence) : tick - clock.time();
  }
};

Sampler::Sampler(std::vector<Poller> pollers, Clock& clock)
    : shared_(std::make_shared<Shared>(clock)) {
  const std::lock_guard lock(shared_->mutex);
  for (Poller& poller : pollers) shared_->slots.push_back({std::move(poller)});
  if (!shared_->open_lane([](const Shared::Slot& /*slot*/) { return true; })) {
    throw Error("cannot start a thread", "Raise the limit on processes (ulimit -u)");
  }
}

Sampler::~Sampler() {
  Shared::Lock lock(shared_->mutex);
  shared_->stopping = true;
  const auto lanes = std::exchange(shared_->lanes, {});
  lock.unlock();
  const Nanos deadline = shared_->clock.time() + 200ms;
  for (const Shared::Lane& lane : lanes) lane.routine->stop(deadline);
}

bool Sampler::request(const Demand& demand, Nanos patience) {
  Shared& shared = *shared_;
  const auto done = [&] {
    return std::ranges::all_of(shared.slots,
                               [&](const Shared::Slot& slot) { return slot.met.includes(demand); });
  };
  Shared::Lock lock(shared.mutex);
  if (done()) return true;
  shared.demand.raise_to(demand);
  for (const Shared::Lane& lane : shared.lanes) lane.routine->wake();
  Clock& clock = shared.clock;
  ++shared.waiting;
  for (const Nanos deadline = clock.time() + patience; clock.time() < deadline;
       shared.rescue_from_hangs()) {
    if (clock.wait(shared.wake_callers, lock, std::min(hung_read, deadline - clock.time()), done))
      break;
  }
  --shared.waiting;
  return done();
}

void Sampler::look_for_hangs() {
  const std::lock_guard lock(shared_->mutex);
  shared_->rescue_from_hangs();
}

Batch Sampler::take() {
  const std::lock_guard lock(shared_->mutex);
  Batch batch = std::exchange(shared_->queue, {});
  shared_->queue.samples.reserve(batch.samples.size() * 3 / 2 + 32);
  return batch;
}

}  // namespace joulemark::detail::inline record_folder

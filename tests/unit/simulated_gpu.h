#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "control/tuning_host.h"
#include "daemon/conversation.h"
#include "support.h"

namespace joulemark::detail {

/// A GPU with settings on a driven clock, and a real guardian for it. Its sensors are updated every
/// 100 ms, at a phase that follows from the seed.
class SimulatedGpu {
 public:
  explicit SimulatedGpu(unsigned seed) : random(seed) {
    clock.sleep(Nanos(random() % 100'000'000));
  }
  ~SimulatedGpu() {
    for (std::thread& guardian : guardians_) guardian.join();
  }
  SimulatedGpu(const SimulatedGpu&) = delete;
  SimulatedGpu& operator=(const SimulatedGpu&) = delete;

  struct Control final : GpuControl {
    [[nodiscard]] std::string key() const override { return "GPU-1"; }
    [[nodiscard]] Path device_file() const override { return {}; }
    [[nodiscard]] Limits limits() const override { return {limit, least, {350}}; }
    void set_limit(Watts watts) override { limit = watts; }
    [[nodiscard]] std::vector<int> clocks() const override {
      std::vector<int> all;
      for (int megahertz = 1410; megahertz >= 210; megahertz -= 15) all.push_back(megahertz);
      return all;
    }
    [[nodiscard]] ClockState clock_state() const override {
      return {ClockState::Lock::none, clock()};
    }
    void lock_clock(int megahertz) override { locked = megahertz; }
    void unlock_clock(std::optional<int> /*highest*/) override { locked.reset(); }
    [[nodiscard]] std::vector<int> processes() const override { return {}; }

    [[nodiscard]] int clock() const { return locked.value_or(reached); }

    Watts limit{200};
    Watts least{100};
    int reached = 1410;  ///< Without a lock.
    std::optional<int> locked;
  };

  /// The true power from now on.
  void draw(double watts) {
    changes_.push_back({clock.awake(), watts, joules_until(clock.awake())});
  }
  void run(double watts, Seconds length) {
    draw(watts);
    clock.sleep(nanos(length));
  }

  [[nodiscard]] Device device() {
    const auto sensor = [this](const Channel& channel, auto value_at) {
      return Sensor{
          channel, [this, value_at] {
            return Reading::of(std::llround(value_at(std::floor(clock.awake() * 10) / 10)));
          }};
    };
    return {
        .info = {.id = "gpu:0", .name = "Simulated"},
        .sensors = {sensor(gpu_counter(), [this](double time) { return 1e3 * joules_until(time); }),
                    sensor(gpu_power(),
                           [this](double time) {
                             return 1e4 * (joules_until(time) - joules_until(time - 0.1));
                           }),
                    sensor({.quantity = Quantity::memory},
                           [this](double /*time*/) { return memory_bytes; })},
        .control = control};
  }

  /// Whatever uses it must end before this object does.
  [[nodiscard]] TuningHost host() {
    return {.find = [this] { return std::vector{device()}; },
            .start_guardian = [this] { return start_guardian(); },
            .warn = [this](const Warning& warning) { warnings.push_back(warning.message); },
            .clock = &clock};
  }

  DrivenClock clock;
  std::mt19937 random;
  std::shared_ptr<Control> control = std::make_shared<Control>();
  double memory_bytes = 0;
  std::vector<std::string> warnings;
  TestFolder journals{"/dev/shm"};  // As a real guardian's, which a disk would slow.

 private:
  struct Change {
    double time = 0;
    double watts = 0;
    double joules = 0;
  };

  [[nodiscard]] double joules_until(double time) const {
    const Change& last = *(std::ranges::upper_bound(changes_, time, {}, &Change::time) - 1);
    return last.joules + last.watts * (time - last.time);
  }

  /// Its thread runs only while its client waits for an answer.
  File start_guardian() {
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    guardians_.emplace_back([this, end = ends[1]] {
      LineSocket socket{File(end)};
      converse(socket,
               {.gpus = {control},
                .journals = journals.path(),
                .log = [](const std::string& /*line*/) {},
                .shared = false,
                .clock = &clock},
               {getpid(), getuid()});
    });
    return File(ends[0]);
  }

  std::vector<Change> changes_{{-1, 60, 1000}};
  std::vector<std::thread> guardians_;
};

}  // namespace joulemark::detail

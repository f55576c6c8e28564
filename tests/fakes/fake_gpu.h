#pragma once

// A GPU with a known true power, seen through a realistic sensor. Times are in seconds since the
// GPU's `epoch` on the boot clock.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <deque>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

namespace fake {

inline double boot_seconds() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

struct Stretch {
  double from = 0;
  double until = 0;

  [[nodiscard]] bool contains(double time) const { return time >= from && time < until; }
};

class Gpu {
  std::map<std::string, std::string> keys_;

  [[nodiscard]] Stretch stretch(const std::string& key) const {
    return {number(key + "_from"), number(key + "_until")};
  }

 public:
  explicit Gpu(std::map<std::string, std::string> keys) : keys_(std::move(keys)) {}

  [[nodiscard]] std::string text(const std::string& key) const {
    const auto found = keys_.find(key);
    return found == keys_.end() ? "" : found->second;
  }
  [[nodiscard]] double number(const std::string& key) const {
    return std::strtod(text(key).c_str(), nullptr);
  }
  /// As `number`, unless the folder `live` has a file of that name.
  [[nodiscard]] double current(const std::string& key) const {
    double value = 0;
    return !live_.empty() && std::ifstream(live_ + "/" + key) >> value ? value : number(key);
  }
  [[nodiscard]] bool lacks(const char* feature) const {
    return !missing_.empty() &&
           (" " + missing_ + " ").find(std::string(" ") + feature + " ") != std::string::npos;
  }
  [[nodiscard]] bool is_broken() const {
    return breakable && boot_seconds() < current("broken_until");
  }
  [[nodiscard]] double now() const { return boot_seconds() - epoch_; }

  /// The energy counter, in joules.
  double counter() {
    double time = last_update();
    const auto total = [&](double at) { return energy(at) + module_watts * at; };
    double missed = 0;
    if (frozen_.contains(time)) time = std::max(frozen_.from, -1.0);
    if (time >= frozen_.until && frozen_.until > frozen_.from) {
      missed = total(frozen_.until) - total(frozen_.from);
    }
    const double since_boot = reset_at_ > 0 && time >= reset_at_ ? -total(reset_at_) : 264'000;
    return since_boot + gain_ * (total(time) - missed - lost_to_reads(time)) +
           (spike_.contains(time) ? spike_joules_ : 0);
  }

  /// Notes a read that keeps the counter from counting for `read_loss` seconds, in every process.
  void disturb() const {
    const double time = now();
    if (reads_ >= 0 && write(reads_, &time, sizeof time) < 0) std::abort();
  }

  /// A power reading that averages `length` seconds.
  double reading(double length) {
    const double time = last_update();
    if (false_.contains(time)) return false_watts_;
    const double error = noise_ > 0 ? noise_ * gaussian(time) : 0;
    return std::max(0.001, (energy(time) - energy(time - length)) / length + error);
  }

  /// Sets the true power from a boot time on, for every process. Needs the key `load`.
  void set_load(double watts, double from = boot_seconds()) const {
    const std::array<double, 2> change{from, watts};
    if (write(load_, change.data(), sizeof change) < 0) std::abort();
  }

  const double window = number("window");
  const double module_watts = number("module_watts");
  const double latency = number("latency");
  const double counter_cpu = number("counter_cpu");
  const double call_cpu = number("call_cpu");
  const Stretch lost = stretch("lost");
  const Stretch failing = stretch("failing");
  const bool breakable = number("breakable") != 0;
  const Stretch hung = stretch("hung");

 private:
  struct Change {
    double time;
    double watts;
    double joules;  ///< Since the epoch.
  };

  [[nodiscard]] double last_update() const {
    const double time = now();
    for (double due = (std::floor(time / period_) + 1) * period_;; due -= period_) {
      const double update = jitter_ > 0 ? due + jitter_ * std::tanh(gaussian(-due)) : due;
      if (update <= time) return update;
    }
  }

  /// The joules that were not counted up to an update. Losses that overlap count once.
  double lost_to_reads(double update) {
    if (reads_ < 0) return 0;
    const std::lock_guard lock(reads_mutex_);
    const auto lose = [&](double until) {
      if (until <= lost_until_) return;
      lost_joules_ += energy(until) - energy(lost_until_);
      lost_until_ = until;
    };
    double read = 0;
    while (pread(reads_, &read, sizeof read, reads_seen_) == sizeof read && read < update) {
      reads_seen_ += sizeof read;
      lose(blind_until_ < read ? blind_until_ : read);
      lost_until_ = std::max(lost_until_, read);
      blind_until_ = std::max(blind_until_, read + read_loss_);
    }
    lose(std::min(blind_until_, update));
    return lost_joules_;
  }

  /// The same for every reader of one update.
  [[nodiscard]] double gaussian(double time) const {
    auto state = static_cast<unsigned long long>(std::llround(time / period_));
    double sum = -6;
    for (int i = 0; i < 12; ++i) {
      state = (state ^ (state >> 29U)) * 0xBF58476D1CE4E5B9ULL + 0x9E3779B97F4A7C15ULL;
      sum += static_cast<double>(state >> 11U) * 0x1p-53;
    }
    return sum;
  }

  /// True joules since the epoch.
  double energy(double time) {
    if (load_ >= 0) return load_energy(time);
    if (wave_period_ <= 0) return watts_ * time;
    const double cycles = std::floor(time / wave_period_);
    const double high =
        cycles * wave_period_ / 2 + std::max(0.0, time - (cycles + 0.5) * wave_period_);
    return watts_ * time + (high_watts_ - watts_) * high;
  }

  double load_energy(double time) {
    const std::lock_guard lock(mutex_);
    std::array<double, 2> change{};
    while (pread(load_, change.data(), sizeof change,
                 static_cast<off_t>((changes_.size() - 1) * sizeof change)) == sizeof change) {
      const Change last = changes_.back();
      const double at = std::max(change[0] - epoch_, last.time);
      changes_.push_back({at, change[1], last.joules + last.watts * (at - last.time)});
    }
    const Change& before =
        *(std::ranges::upper_bound(changes_.begin() + 1, changes_.end(), time, {}, &Change::time) -
          1);
    return before.joules + before.watts * (time - before.time);
  }

  const std::string missing_ = text("lacks");
  const std::string live_ = text("live");
  const double epoch_ = number("epoch");
  const double period_ = number("period");
  const double watts_ = number("watts");
  const double high_watts_ = number("high_watts");
  const double wave_period_ = number("wave_period");
  const double noise_ = number("noise");
  const double gain_ = number("counter_gain");
  const double reset_at_ = number("reset_at");
  const Stretch frozen_ = stretch("frozen");
  const Stretch spike_ = stretch("spike");
  const int load_ = open(text("load").c_str(), O_RDWR | O_APPEND | O_CLOEXEC);
  const double spike_joules_ = number("spike_joules");
  const Stretch false_ = stretch("false");
  const double false_watts_ = number("false_watts");
  const double jitter_ = number("jitter");
  const double read_loss_ = number("read_loss");
  const int reads_ = open(text("reads").c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  std::mutex reads_mutex_;
  off_t reads_seen_ = 0;
  double blind_until_ = -1e9;
  double lost_until_ = -1e9;
  double lost_joules_ = 0;
  std::mutex mutex_;
  std::vector<Change> changes_{{0, watts_, 0}};
};

inline std::deque<Gpu> gpus_from_environment() {
  const char* description = std::getenv("FAKE_NVML");
  std::istringstream groups(description != nullptr ? description : "");
  std::deque<Gpu> gpus;
  for (std::string group; std::getline(groups, group, ';');) {
    std::map<std::string, std::string> keys;
    std::istringstream pairs(group);
    for (std::string pair; std::getline(pairs, pair, ',');) {
      keys[pair.substr(0, pair.find('='))] = pair.substr(pair.find('=') + 1);
    }
    gpus.emplace_back(std::move(keys));
  }
  return gpus;
}

}  // namespace fake

#pragma once

#include <thread>

#include "joulemark/meter.h"
#include "meter/meter_session.h"

namespace joulemark::detail::inline meter_folder {

/// What stands behind Meter, in C++ and in Python.
///
/// A forked child inherits the object but not its threads, and its locks may be held for good. So
/// there, `stop` and destruction do nothing, and whatever needs a reading throws Error.
class MeterImpl {
 public:
  static std::shared_ptr<MeterImpl> make(const MeterOptions& options);
  static std::shared_ptr<MeterImpl> make(Settings settings, Path window_log);

  /// Before `start`: the other ranks on this host, as in Wanted.
  void count_as_job(std::vector<int> processes) {
    settings_.wanted.other_ranks = std::move(processes);
  }
  /// Before `start`: as in Session::Options.
  void keep_up_to(std::size_t bytes) { kept_bytes_ = bytes; }
  void start();
  void stop();
  /// Stops, and removes temporary data even if reports still refer to it. For a process's exit.
  void shut_down();

  /// `task` is the coroutine that the window belongs to, or 0.
  std::shared_ptr<LiveWindow> open(const std::string& name, const std::string& devices,
                                   std::uint64_t task, bool marked = true);
  /// Whether `open` would accept `devices`.
  [[nodiscard]] bool has_devices(const std::string& devices) const;
  void begin(const std::string& name, const std::string& devices, std::uint64_t task);
  /// Takes this thread's window of that name, or else another's.
  std::shared_ptr<LiveWindow> end(const std::string& name, bool cancelled, std::uint64_t task);

  [[nodiscard]] std::map<std::string, std::optional<Watts>> power() const;
  /// Unless it is `whole`, it has only the totals, and waits for no update of a sensor.
  [[nodiscard]] Report report(bool whole = true) const;
  /// As `RegionBook::settle_requests`, since the latest start.
  Serving settle_requests();

  [[nodiscard]] EnergyUnit unit() const { return settings_.unit; }

  /// Whether this process is a fork of the one that made it.
  [[nodiscard]] bool inherited() const { return process_.inherited(); }

 private:
  struct Named {
    std::thread::id thread;
    std::uint64_t task;
    std::shared_ptr<LiveWindow> window;
  };

  MeterImpl(Settings settings, Path window_log)
      : settings_(std::move(settings)), window_log_path_(std::move(window_log)) {}
  [[nodiscard]] std::shared_ptr<MeterSession> running() const;

  OwningProcess process_;
  Settings settings_;
  Path window_log_path_;
  std::size_t kept_bytes_ = Session::usual_kept_bytes;

  mutable std::mutex
      control_mutex_;  ///< Held through start, stop and report. Guards the next five.
  std::shared_ptr<Storage> storage_;
  std::shared_ptr<WindowLogWriter> window_log_;
  std::vector<TalliedRun> finished_;
  std::size_t discarded_runs_ = 0;  ///< The first of those, whose files are gone.
  std::size_t earlier_bytes_ = 0;   ///< Of the others.

  mutable std::mutex mutex_;  ///< Never held for long. Guards the rest.
  std::shared_ptr<MeterSession> running_;
  std::multimap<std::string, Named> named_;
};

}  // namespace joulemark::detail::inline meter_folder

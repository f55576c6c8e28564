#pragma once

#include <shared_mutex>

#include "base/process.h"
#include "meter/session.h"
#include "meter/window_log_writer.h"

namespace joulemark::detail::inline meter_folder {

class MeterSession;

inline Error not_running() { return {"this Meter is not running", "Call start() first"}; }

/// One window of a MeterSession, which it keeps alive. Any thread may call it.
class LiveWindow : public std::enable_shared_from_this<LiveWindow> {
 public:
  LiveWindow(std::shared_ptr<MeterSession> run, std::shared_ptr<WindowRecord> record)
      : run_(std::move(run)), record_(std::move(record)) {}

  /// Does nothing the second time, or in a forked child.
  void close(bool cancelled);
  void add_work(std::string_view unit, double amount) const;

  [[nodiscard]] const std::string& name() const { return record_->name; }
  /// These throw Error while it is open.
  [[nodiscard]] Seconds seconds() const;
  [[nodiscard]] WindowResult result() const;
  /// The same, kept for as long as the window lives.
  [[nodiscard]] const WindowResult& kept_result() const;
  /// As `Session::joules_of`.
  [[nodiscard]] std::optional<Joules> joules() const;

 private:
  std::shared_ptr<MeterSession> run_;
  std::shared_ptr<WindowRecord> record_;
  mutable std::once_flag keeping_;
  mutable std::unique_ptr<WindowResult> kept_;
};

/// A Meter from one start to the next stop: a session, this process's marks, and its windows.
class MeterSession : public std::enable_shared_from_this<MeterSession> {
 public:
  MeterSession(Selection selection, const Settings& settings, std::shared_ptr<Storage> storage,
               std::shared_ptr<WindowLogWriter> log, std::size_t kept_bytes);

  [[nodiscard]] bool has_devices(const std::string& list) const;
  std::shared_ptr<LiveWindow> open(const std::string& name, const std::string& devices,
                                   std::uint64_t task, bool marked = true);
  std::map<std::string, std::optional<Watts>> power();

  /// With readings up to now, and all of it on disk.
  TalliedRun snapshot();
  /// With one fresh reading of each sensor.
  TalliedRun glance();
  /// Must be called before destruction.
  TalliedRun stop();

 private:
  friend class LiveWindow;

  void close(const std::shared_ptr<WindowRecord>& record, bool cancelled);
  void await(Nanos time);
  /// With several GPUs, waits out the first second, after which the driver tells which are ours.
  void await_processes();
  /// Writes the rows of the windows that ended before a time.
  void log_until(Nanos time);

  OwningProcess process_;
  std::atomic<bool> knows_processes_ = false;
  std::shared_ptr<WindowLogWriter> log_;

  std::mutex mutex_;  ///< Guards the next two, and the opening and closing of windows.
  std::deque<std::shared_ptr<WindowRecord>> unlogged_;
  bool stopped_ = false;

  std::shared_mutex session_mutex_;  ///< Exclusive only for stopping.
  std::unique_ptr<Session> session_;
  std::optional<OwnMarks> marks_;
};

}  // namespace joulemark::detail::inline meter_folder

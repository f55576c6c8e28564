#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "joulemark/error.h"
#include "joulemark/region.h"
#include "joulemark/report.h"

namespace joulemark {

namespace detail::inline meter_folder {
class MeterImpl;
class LiveWindow;
}  // namespace detail::inline meter_folder

/// Each member means what the command-line option of that name does. Unset ones come from
/// `config`, then from the defaults.
struct MeterOptions {
  std::string devices;
  std::string sensors;
  std::string require;
  std::optional<Seconds> interval;
  std::optional<bool> estimates;
  std::filesystem::path output;
  std::string job;
  std::filesystem::path config;
  Labels labels;
  /// A new CSV file in Zeus's layout, which gets a row for each window.
  std::filesystem::path window_log;
};

/// A stretch of time that a Meter measured. It stays valid after the Meter has gone.
class Window {
 public:
  explicit Window(std::shared_ptr<detail::LiveWindow> window) : window_(std::move(window)) {}

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] Seconds seconds() const;
  /// The first call waits, for a bounded time, for a reading that covers the window's end. The
  /// result then stays fixed.
  [[nodiscard]] const WindowResult& result() const;
  [[nodiscard]] std::optional<Joules> joules() const { return result().joules; }

 private:
  std::shared_ptr<detail::LiveWindow> window_;
};

/// Measures this machine from inside a program, on background threads.
///
/// A Meter installs no signal handlers, and any thread may call any of its functions. While it
/// runs, it records every Region of this process and of the children that it starts.
class Meter {
 public:
  /// Throws Error for invalid options. Nothing is measured before `start()`.
  explicit Meter(const MeterOptions& options = {});
  ~Meter();
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;

  /// Finds the sensors and starts recording. Throws Error if the options cannot be met.
  ///
  /// This and `stop()` set JOULEMARK_DIR for child processes, so as with any `setenv`, no other
  /// thread should be reading the environment just then.
  void start();
  /// Ends open windows, and waits for each sensor's last reading. Does nothing if not running.
  void stop();

  /// Windows may overlap, and are regions too. `devices` is as for `--devices`; empty means all of
  /// the Meter's. Throws Error if this thread already has an open window of that name.
  void begin(const std::string& name, const std::string& devices = "");
  /// Never waits for a sensor. Throws Error if no such window is open.
  Window end(const std::string& name);
  /// Ends a window, and leaves it out of reports.
  void cancel(const std::string& name);
  /// A window around `work`, which ends even if that throws.
  Window measure(const std::string& name, const std::function<void()>& work,
                 const std::string& devices = "");

  /// Each device's power over about the last 100 ms; empty if it has no recent reading.
  [[nodiscard]] std::map<std::string, std::optional<Watts>> power() const;
  /// Everything since the first `start()`, without the pauses. It costs what is new.
  [[nodiscard]] Report report() const;

 private:
  std::shared_ptr<detail::MeterImpl> meter_;
};

}  // namespace joulemark

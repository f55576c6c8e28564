#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "joulemark/error.h"
#include "joulemark/report.h"

namespace joulemark {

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
};

/// Measures this machine from inside a program, on background threads.
///
/// A Meter installs no signal handlers, and any thread may call any of its functions.
class Meter {
 public:
  /// Throws Error for invalid options. Nothing is measured before `start()`.
  explicit Meter(const MeterOptions& options = {});
  ~Meter();
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;

  /// Finds the sensors and starts recording. Throws Error if the options cannot be met.
  void start();
  /// Waits for each sensor's last reading. Does nothing if the Meter is not running.
  void stop();
  /// Everything since the first `start()`, without the pauses.
  [[nodiscard]] Report report() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace joulemark

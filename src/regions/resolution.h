#pragma once

#include "base/text.h"
#include "base/time.h"
#include "joulemark/report.h"
#include "regions/uncertainty.h"

namespace joulemark::detail::inline regions_folder {

/// One device's part of a region or window.
struct DeviceEnergy {
  std::optional<Joules> joules;
  Uncertainty error;
  Seconds open{};
  Seconds covered{};  ///< The part of that time for which there are readings.
  /// The sensor's. Both are zero for a constant estimate.
  Nanos period{};
  Nanos averaging{};
  bool estimated = false;
};

/// Gathers the devices' parts of one region or window, and judges whether its figure is sound.
class Resolution {
 public:
  enum class Verdict : std::uint8_t {
    resolved,
    empty,
    unfinished,
    gap,
    too_short,
    estimated,
    too_vague
  };

  /// Whether a standard deviation is small enough for its figure to count as resolved.
  static bool tolerable(Joules error, Joules joules) { return error <= joules * tolerated; }

  void add(const DeviceEnergy& part);

  [[nodiscard]] Verdict verdict() const;
  [[nodiscard]] Joules error() const { return error_.total(); }
  /// Whether it ran for less time than its readings average. It may be resolved all the same.
  [[nodiscard]] bool averaged() const { return !tolerable(below_averaging_, joules_); }

  /// The longest period and averaging of the sensors that it was too short for.
  Nanos longest_period{};
  Nanos longest_averaging{};
  bool unfinished = false;  ///< It never ended.
  bool lacks_gpus = false;  ///< Their driver did not start.

 private:
  static constexpr double tolerated = 0.05;

  Joules joules_;
  Joules estimated_;
  Uncertainty error_;
  Joules below_period_;
  Joules below_averaging_;
  bool measured_ = false;
  bool gapped_ = false;
};

/// Names a few regions in one warning, in place of one warning each.
struct NameList {
  std::vector<std::string> names;
  Nanos longest{};

  void add(const std::string& path, Nanos detail = {}) {
    names.push_back(in_quotes(path));
    longest = std::max(longest, detail);
  }
  explicit operator bool() const { return !names.empty(); }
  [[nodiscard]] std::string str() const { return listed(names, 3); }
};

/// Writes the warnings for some regions or windows, from their verdicts.
class ResolutionWarnings {
 public:
  void add(const std::string& name, const Resolution& resolution);
  [[nodiscard]] std::vector<Warning> warnings() const;

 private:
  NameList too_short_;
  NameList averaged_;
  NameList vague_;
  NameList gapped_;
  NameList estimated_;
};

/// `subject` is a name in quotes, or a list of them.
Warning too_short_warning(const std::string& subject, Nanos period);
Warning region_gap_warning(const std::string& subject);
Warning estimate_warning(const std::string& subject, std::string_view kind, Joules joules);

}  // namespace joulemark::detail::inline regions_folder

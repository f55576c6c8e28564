#pragma once

#include "base/options.h"
#include "devices/selection.h"
#include "report/style.h"

namespace joulemark::detail::inline settings_folder {

/// How to measure. The command line, a config file and MeterOptions all fill it through `set`,
/// so that a name means the same everywhere.
struct Settings {
  Wanted wanted;
  std::optional<Nanos> interval;
  EnergyUnit unit;
  Path output;
  Path json;
  std::string job;
  Labels labels;
  Rates rates;
  /// From EA2P's config file, in which it is also the unit of EA2P's report.
  std::string log_unit;

  static constexpr Nanos default_interval = 20ms;

  /// Takes an option's long name and its value as typed. False if there is no such option.
  /// Throws UsageError for a bad value.
  bool set(std::string_view name, std::string_view value);
  void set_interval(Seconds length);
  void set_label(const std::string& key, const std::string& value);
};

/// The rows of these settings, which are named with spaces between them.
std::vector<Option> setting_rows(std::string_view names);

/// Applies a JSON file of settings. Throws UsageError, or SystemError if it cannot be read.
void apply_config(const Path& path, Settings& settings);

}  // namespace joulemark::detail::inline settings_folder

#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "joulemark/basics.h"
#include "joulemark/error.h"
#include "joulemark/serving.h"
#include "joulemark/units.h"

// The structures mirror the JSON result (docs/results.md). An unknown figure is empty, never zero.
namespace joulemark {

namespace detail::inline analysis_folder {
struct Analysis;
}  // namespace detail::inline analysis_folder

/// The range in which an estimate is likely to lie. It is not a confidence interval.
struct Band {
  Joules low;
  Joules high;
};

/// A device's energy, split by who kept it busy. It is attributed by a model, and not measured.
/// The four parts add up to the device's joules.
struct DeviceShare {
  /// These three are empty together, if nothing is known.
  std::optional<Joules> job;
  std::optional<Joules> others;
  std::optional<Joules> idle;
  Joules unattributed;
  std::string reason;  ///< Why some is unattributed.
};

struct DeviceReport {
  std::string id;
  std::string host;
  std::string name;
  std::string uuid;    ///< Empty unless the device has one.
  std::string sensor;  ///< The back end, as `--sensors` names it.
  std::string error;   ///< Why some or all of its energy is unknown.
  std::optional<Method> method;
  /// False where its energy overlaps another device's, or the job did not use this GPU.
  bool in_total = true;
  bool shared = false;  ///< The sensor also covers hardware that the job may not own.
  std::optional<Joules> joules;
  std::optional<Watts> mean_watts;  ///< Over the time outside gaps.
  std::optional<Band> band;         ///< Estimates only.
  Seconds gap{};
  std::optional<Seconds> sensor_window;  ///< The time that one power reading averages.
  std::uint64_t rejected_readings = 0;

  std::optional<double> mean_utilization_percent;
  std::optional<double> mean_memory_bytes;
  std::optional<double> peak_memory_bytes;
  std::optional<double> peak_temperature_celsius;
  std::optional<double> mean_clock_mhz;
  std::optional<Seconds> throttled;
  /// The part of `joules` spent at a utilization below 5%, where the device tells its utilization.
  std::optional<Joules> low_utilization_joules;
  std::optional<Seconds> low_utilization;
  std::optional<DeviceShare> share;  ///< Unless it overlaps another, or shares were not recorded.
  std::optional<bool> used;  ///< Whether the job used this GPU; empty if the driver cannot tell.

  /// Whether that is why it is not in the total.
  [[nodiscard]] bool left_out() const { return !in_total && used.has_value(); }
};

/// The energy of a window, or of all calls of a region.
struct Energy {
  /// Measured plus estimated, over the devices that are in the total.
  std::optional<Joules> joules;
  std::optional<Joules> measured_joules;
  std::optional<Joules> estimated_joules;
  /// One standard deviation, without the sensor's own gain error or an estimate's band.
  std::optional<Joules> error_joules;
  /// False where the sensor cannot tell it from its neighbors, or some of it is missing.
  bool resolved = false;
  std::map<std::string, std::optional<Joules>> devices;
};

/// Windows of one name that are open at once share each instant, and so add up to their region.
struct WindowResult : Energy {
  std::optional<Joules> whole_joules;  ///< Before that sharing: all energy while it was open.
  std::vector<Warning> warnings;
};

/// Its `joules` are all energy while it was open, so children and overlapping regions count it too.
struct RegionReport : Energy {
  std::string name;
  std::string path;       ///< Such as "train/step".
  std::size_t depth = 0;  ///< The number of regions around it.
  std::uint64_t count = 0;
  Seconds seconds{};  ///< For which at least one call was open.
  /// Each instant, split equally among the innermost open regions.
  std::optional<Joules> self_joules;
  std::map<std::string, double> work;

  // Only for the layers and kernels of a model (docs/pytorch.md).
  std::string phase;
  std::string module_type;
  bool isolated = false;  ///< Its power is from a replay of it alone.
};

/// A function of a program whose stacks were sampled or traced (docs/functions.md).
struct FunctionReport {
  std::string name;
  std::string file;
  int line = 0;       ///< Its first; 0 if unknown.
  Seconds seconds{};  ///< Running or waiting, and summed over threads.
  Joules joules;      ///< With what it calls. The next three are about this figure.
  Joules measured_joules;
  Joules estimated_joules;
  Joules error_joules;
  Joules self_joules;
  bool resolved = false;
  bool by_time = false;  ///< The sensor cannot tell it from its neighbors, so it has their power.
};

/// One recorder's part of a recording. A job has one for each rank and requeue.
struct RunReport {
  std::string host;
  std::optional<int> rank;
  std::vector<std::string> command;
  std::optional<int> exit_status;
  Labels labels;
  Seconds seconds{};
  bool finished = false;  ///< False if the recorder died or its data is damaged.
  /// Its processes' share of the measured devices, or if there are none, of the estimated ones.
  std::optional<Joules> job_joules;
};

/// What energy costs. Each part is optional, and none has a default other than a PUE of 1.
struct Rates {
  std::optional<double> carbon_intensity;  ///< Grams of CO2e per kWh.
  /// In its place, a CSV from Electricity Maps.
  std::filesystem::path carbon_intensity_file;
  std::optional<double> price;  ///< Per kWh, in any currency.
  std::optional<double> pue;    ///< The facility's energy over that of its computers.
};

/// A figure is empty unless its rate was given. All include the PUE, and any estimated energy.
struct Footprint {
  Rates rates;
  std::optional<Joules> facility_joules;
  std::optional<double> co2e_grams;
  std::optional<double> cost;
  std::string intensity_column;  ///< Of the file.
};

struct Report {
  Seconds seconds{};
  /// False for a log without times, in which case every `seconds` is zero and means nothing.
  bool timed = true;
  bool complete = true;          ///< False after a gap, a crash or damage.
  std::optional<Joules> joules;  ///< Measured plus estimated: the sum of the `in_total` devices.
  std::optional<Joules> measured_joules;
  std::optional<Joules> estimated_joules;
  std::optional<Joules> unmarked_joules;
  Labels labels;  ///< Those on which the runs agree.
  std::vector<DeviceReport> devices;
  std::vector<RegionReport> regions;  ///< Each is followed by its children.
  std::vector<RunReport> runs;
  std::vector<Warning> warnings;
  std::optional<Footprint> footprint;
  std::vector<RequestReport> requests;    ///< Those of a file of up to two days keep its order.
  std::optional<Serving> serving;         ///< If there are requests.
  std::vector<FunctionReport> functions;  ///< The costliest first.
  /// With the functions' `self_joules`, it adds up to `joules`.
  std::optional<Joules> outside_functions_joules;
  /// Which function has a GPU's energy: "launching"; "running", which may be waiting too; or
  /// "mixed". Empty without a GPU.
  std::string gpu_function;

  /// Private: where `timeline` finds the samples.
  std::shared_ptr<const detail::Analysis> source;
};

/// A device's mean power from one update of its sensor to the next.
struct PowerSample {
  Seconds start{};  ///< Since the recording began.
  Seconds length{};
  std::optional<Watts> watts;  ///< Empty for a gap.
};

/// Reads the samples again, by device id. Temporary ones are kept for as long as the report lives.
std::map<std::string, std::vector<PowerSample>> timeline(const Report& report);

struct LoadOptions {
  /// A CSV of name, start and end, in place of the recording's own marks.
  std::filesystem::path regions;
  /// The time that each power reading averages. By default it is inferred.
  std::optional<Seconds> sensor_window;

  // What a log may leave unsaid (docs/logs.md).
  std::string columns;  ///< Such as "time,gpu,power".
  std::optional<Seconds> interval;
  std::optional<int> gpu_count;
  std::string log_unit;  ///< "J", "Wh" or "kWh".
  std::optional<int> ranks_per_node;
  std::optional<Seconds> utc_offset;
  std::string date_order;  ///< "day-first" or "month-first".

  /// A CSV of a language model's requests, or a detailed result of `vllm bench serve`.
  std::filesystem::path requests;
};

/// Analyzes a recording folder or another tool's log, or reads a JSON result. Throws Error for
/// anything else.
Report load(const std::filesystem::path& path, const LoadOptions& options = {});

/// The report with its `footprint`, if any rate is set. Rates that it has already stay, unless
/// they are given anew. Throws Error for an unusable rate.
Report with_footprint(Report report, const Rates& given);

std::string to_json(const Report& report);
std::string to_text(const Report& report);

}  // namespace joulemark

#pragma once

// A recording is a list of runs. A run is a header and a stream of events, which may come from a
// live recorder, a sample log or another tool's file. Consumers cannot tell these apart.
//
// Invariants of the stream: each channel's samples come in time order, and `end` comes before any
// sample later than it. Samples before `Header::begin` and after `end` serve to interpolate.

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "model/device.h"
#include "model/marks.h"
#include "model/stacks.h"

namespace joulemark::detail::inline model_folder {

enum class Outcome : std::uint8_t {
  ok,
  failed,  ///< This read gave nothing. A counter's next good reading continues the count.
  lost,    ///< The device vanished or the machine slept. Nothing carries across.
};

struct Sample {
  Nanos time{};
  std::uint32_t channel = 0;  ///< Index into Header::channels.
  Outcome outcome = Outcome::ok;
  std::int64_t value = 0;  ///< Raw, and meaningless unless the outcome is ok.

  bool operator==(const Sample&) const = default;
};

/// Why a channel could not be read, or is no longer read as usual.
struct Fault {
  enum class Kind : std::uint8_t {
    failure,
    spoiled,  ///< A counter that fell short while it was read. None of its readings count.
    thinned,  ///< A counter that is read rarely from now on. Power readings give the detail.
  };

  std::uint32_t channel = 0;
  std::string message;
  Kind kind = Kind::failure;
};

struct Ending {
  Nanos time{};
  std::optional<int> exit_status;
};

struct Header {
  std::string host;
  /// Runs with the same boot id share a clock. Empty for imported logs.
  std::string boot;
  std::optional<int> rank;
  std::vector<std::string> command;
  Labels labels;
  Nanos begin{};
  Nanos wall_begin{};  ///< `begin` as Unix time.
  Nanos interval{};    ///< The usual time between two readings of energy or power.
  std::vector<DeviceInfo> devices;
  std::vector<Channel> channels;
  std::vector<Warning> warnings;
  /// How far `wall_begin` is ahead of UTC. Empty for a log in the local time of an unknown zone.
  std::optional<Nanos> utc_offset = 0ns;
  /// Any other reason why the true dates of a log are unknown, with the remedy.
  std::string date_doubt;
  /// False for a log without any times. Its own are made up, and must never be shown.
  bool timed = true;

  std::optional<int> ranks;  ///< How many the launcher started.
  std::string launch;        ///< Tells the steps and requeues of one job apart.
  /// The processes that `job_time` covers, and then the wholes that they are a part of. Empty if
  /// shares were not recorded.
  std::vector<std::string> scopes;
  /// Its sensors are those of the kernel that `boot` names, whatever a container calls the host.
  bool kernel_sensors = false;
  /// For a log whose pace changes: readings that are this far apart still have no gap between them.
  Nanos longest_step{};

  [[nodiscard]] bool imported() const { return boot.empty(); }
  /// The device's channel for a quantity, or null.
  [[nodiscard]] const Channel* channel(std::size_t device, Quantity quantity) const;
};

/// The time between two readings of the busy time behind an estimate, which is costly to read.
Nanos busy_time_interval(Nanos interval);

inline constexpr const char* ambiguous_dates =
    "the log's dates may have the day or the month first. Say which, with --date-order";

/// Receives a run's events.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void samples(std::span<const Sample> batch) = 0;
  virtual void fault(const Fault& /*fault*/) {}
  /// Something about the whole run that was not known when it began.
  virtual void warning(const Warning& /*warning*/) {}
  /// The energy of a device, where its readings have been discarded. These come before any sample,
  /// and take the place of what the samples say about their time.
  virtual void outline(std::size_t /*device*/, const Extent& /*time*/, Joules /*joules*/) {}
  virtual void end(const Ending& /*ending*/) {}
  /// Nothing is missing and nothing follows. A crashed run never says this.
  virtual void close() {}
};

class Run {
 public:
  explicit Run(Header header = {}) : header_(std::move(header)) {}
  virtual ~Run() = default;
  [[nodiscard]] const Header& header() const { return header_; }
  /// Streams all events in constant memory, and returns what it had to drop. May be repeated.
  virtual std::vector<Warning> read_events(Sink& sink) const = 0;
  /// Adds the regions that lie within `extent`.
  virtual void read_marks(const Extent& /*extent*/, Marks& /*marks*/) const {}

  /// Empty unless its functions were sampled or traced.
  [[nodiscard]] virtual Stacks read_stacks() const { return {}; }

 protected:
  Header header_;
};

/// Replays the run to find when it ended. Zero if it never did.
Nanos end_of(const Run& run);

struct Recording {
  std::vector<std::shared_ptr<const Run>> runs;
  /// Damage that belongs to no readable run.
  std::vector<Warning> damage;
  /// The runs are repetitions of one command, and not parts of one job.
  bool repetitions = false;
};

}  // namespace joulemark::detail::inline model_folder

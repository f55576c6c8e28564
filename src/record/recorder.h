#pragma once

#include <mutex>
#include <variant>

#include "devices/selection.h"
#include "format/log_writer.h"
#include "record/sampler.h"

namespace joulemark::detail::inline record_folder {

/// Samples the selected devices for one run, into a live sink and a sample log.
///
/// The sink never waits for the disk, so totals stay right when the disk is full or slow.
class Recorder {
 public:
  /// Takes a first reading of everything; the run begins then. `header` supplies the command,
  /// labels, rank and interval.
  Recorder(Selection selection, Header header, Clock& clock);

  [[nodiscard]] const Header& header() const { return header_; }

  /// Starts passing events on. The sinks must outlive this object. An empty path writes no log.
  /// At each of its turns, the writing thread calls `after_turn`, which returns the pause until the
  /// next. It passes events on and writes them only if `unwritten_for` has passed since it last
  /// did.
  void start(std::vector<Sink*> live, const Path& log, Nanos unwritten_for,
             std::function<Nanos()> after_turn);

  /// Ends the run now, unless it has ended. Sampling goes on until `stop`.
  void end(std::optional<int> exit_status);
  /// Ends the run, and waits for readings that cover its end. Returns the log's failure.
  std::optional<Warning> stop(std::optional<int> exit_status);

  /// Adds a warning to the run, before `stop`.
  void warn(const Warning& warning);
  /// Reads every sensor once, ahead of the schedule.
  void read_now();
  /// Waits, for a bounded time, until every sensor has accounted for the energy up to `time`.
  void await(Nanos time);
  /// Brings the live sink up to date, and calls `look` while no other thread touches it.
  template <class Look>
  auto inspect(Look look) {
    const std::lock_guard lock(mutex_);
    collect();
    return look();
  }
  /// Writes all that was read so far.
  void flush();
  /// Notes in the log that what came before `begin` is gone. Unless `offset` is 0, it also does as
  /// `LogWriter::keep_from`.
  bool keep_log_from(std::size_t offset, Nanos begin);

 private:
  using Event = std::variant<std::vector<Sample>, Fault, Ending, Warning>;

  void collect();

  Clock& clock_;
  Header header_;
  Nanos patience_ = 1s;
  std::optional<Nanos> end_;
  std::unique_ptr<Sampler> sampler_;

  std::mutex mutex_;  ///< Guards the next two members.
  std::vector<Sink*> live_;
  std::vector<Event> unwritten_;

  std::mutex log_mutex_;  ///< Guards the next three, and is taken before `mutex_`.
  Path log_path_;
  bool told_of_trimming_ = false;
  std::optional<LogWriter> log_;
  std::unique_ptr<Routine> writer_;  ///< Last, because it uses the others.
};

}  // namespace joulemark::detail::inline record_folder

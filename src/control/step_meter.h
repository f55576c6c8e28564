#pragma once

#include <functional>

#include "control/step_totals.h"
#include "meter/meter_impl.h"
#include "meter/replay.h"

namespace joulemark::detail::inline control_folder {

/// Measures chosen steps of a loop. Steps that follow each other share one window.
class StepMeter {
 public:
  struct Window {
    std::function<void(bool kept)> close;
    /// Its joules and seconds. Nothing if it has a gap.
    std::function<std::optional<StepTotals>()> read;
  };
  /// Opens one on the devices with these ids, of which there may be none. Windows of one kind draw
  /// alike.
  using Source = std::function<Window(const std::vector<std::string>& ids, std::size_t kind)>;

  /// `edge` gives the time at which a window begins or ends. Each of the three must outlive it.
  static Source windows_of(Session& session, std::function<Nanos()> edge);
  static Source windows_of(MeterImpl& meter);
  static Source windows_of(Replay& replay);

  /// `synchronize` waits for the GPU's work, before each edge that counts.
  StepMeter(Source source, std::vector<std::string> ids, std::function<void()> synchronize)
      : source_(std::move(source)), ids_(std::move(ids)), synchronize_(std::move(synchronize)) {}

  /// A step begins that is to be measured.
  void add_step(std::size_t kind);
  /// Ends the steps since the last call, and keeps them or not.
  void close(bool keep);
  /// The steps that were kept since the last call. There are none if they have a gap.
  StepTotals collect();

 private:
  Source source_;
  std::vector<std::string> ids_;
  std::function<void()> synchronize_;
  Window open_;
  int open_steps_ = 0;
  std::vector<Window> kept_;
  int kept_steps_ = 0;
};

}  // namespace joulemark::detail::inline control_folder

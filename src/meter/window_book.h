#pragma once

#include <atomic>
#include <mutex>

#include "analysis/analysis.h"
#include "analysis/verdict.h"
#include "meter/history.h"
#include "meter/window_sharing.h"
#include "model/marks.h"
#include "regions/resolution.h"

namespace joulemark::detail::inline meter_folder {

class WindowFit;

/// Whether or not they are in the total. Nothing if one is unknown.
std::optional<Joules> sum_of_devices(const WindowResult& result);

/// Follows a live run, and works out its windows' energy from the last minute of readings. Memory
/// stays flat however long the run or a window lasts. Any thread may call it.
class WindowBook final : public Sink {
 public:
  explicit WindowBook(Header header);
  ~WindowBook() override;

  void samples(std::span<const Sample> batch) override;
  void fault(const Fault& fault) override;
  void end(const Ending& ending) override;
  void close() override;

  /// These two never wait for a fit.
  void open(const std::shared_ptr<WindowRecord>& window);
  void close(WindowRecord& window, Nanos end, bool cancelled);
  std::vector<std::shared_ptr<WindowRecord>> still_open();

  /// Works it out at the first call, from the readings so far. It then stays the same.
  WindowResult result(WindowRecord& window);
  /// The same, of a window that has one already. It takes no lock.
  [[nodiscard]] WindowResult spelled_out(const WindowRecord& window,
                                         const WindowFigures& figures) const;
  /// As `sum_of_devices`, and nothing if it has a gap.
  std::optional<Joules> joules(WindowRecord& window);
  [[nodiscard]] bool has_result(const WindowRecord& window);
  /// Saves what windows need from readings that are about to be dropped. Call it every few seconds.
  void upkeep(Nanos time);

  /// Each device's latest power; empty if it has no recent reading.
  std::map<std::string, std::optional<Watts>> power(Nanos time);

 private:
  struct Past {
    std::string name;
    Nanos start{};
    Nanos end{};
    std::uint32_t thread = 0;
    std::uint64_t task = 0;
  };
  struct Edge {
    Nanos time{};
    std::shared_ptr<WindowRecord> window;
    bool begins = false;
  };

  /// The run so far.
  const Analysis& analysis();
  const WindowFigures& figures(WindowRecord& window);
  bool has_woken(std::size_t device, const DeviceEnergy& energy);
  void share_until(Nanos time);
  [[nodiscard]] const History& history(std::size_t device, Basis basis) const;
  DeviceEnergy energy_of(const WindowRecord& window, std::size_t position, Basis basis);
  Marks windows_between(Nanos from, Nanos to);

  const std::shared_ptr<const Run> run_;
  const Header& header_;

  std::mutex mutex_;  ///< Guards the next seven members, and windows' sums and results.
  Tally tally_;
  std::vector<std::vector<History>> histories_;
  std::vector<std::pair<Basis, std::unique_ptr<WindowFit>>> fits_;
  std::optional<Analysis> analysis_;  ///< Empty when new samples have come.
  std::shared_ptr<const std::vector<Warning>> run_warnings_;
  WindowSharing sharing_;
  Nanos shared_until_{};

  std::mutex windows_mutex_;  ///< Guards the rest, and is taken after `mutex_`.
  std::vector<std::weak_ptr<WindowRecord>> watched_;
  std::vector<std::shared_ptr<WindowRecord>> open_;
  std::deque<Past> past_;   ///< In order of ending.
  std::deque<Edge> edges_;  ///< Those that `sharing_` has yet to see.
};

}  // namespace joulemark::detail::inline meter_folder

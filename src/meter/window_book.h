#pragma once

#include <atomic>
#include <mutex>

#include "analysis/verdict.h"
#include "meter/history.h"
#include "model/marks.h"
#include "regions/resolution.h"

namespace joulemark::detail::inline meter_folder {

class WindowFit;

/// A stretch of a live run whose energy somebody wants back.
struct WindowRecord {
  std::string name;
  std::vector<std::size_t> devices;
  Nanos start{};
  bool marked = true;  ///< Otherwise it is no region, and the recording knows nothing of it.
  bool fitted = true;  ///< Otherwise its edges are only interpolated, which takes less time.
  /// Set once, through WindowBook::close.
  std::atomic<Nanos> end{latest_time};

  /// For each of its devices and their curves, the sums at `start`, noted before they are dropped.
  std::vector<std::vector<History::Cumulative>> sums_at_start;
  std::optional<WindowResult> result;
  bool gapped = false;  ///< Set along with the result.

  [[nodiscard]] bool open() const { return end.load() == latest_time; }
};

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

  /// Works it out at the first call, from the readings so far. The reference stays valid and
  /// unchanged for as long as the window lives.
  const WindowResult& result(WindowRecord& window);
  [[nodiscard]] bool has_result(const WindowRecord& window);
  /// Saves what windows need from readings that are about to be dropped. Call it every second.
  void upkeep(Nanos time);

  /// Each device's latest power; empty if it has no recent reading.
  std::map<std::string, std::optional<Watts>> power(Nanos time);

 private:
  struct Past {
    std::string name;
    Nanos start{};
    Nanos end{};
  };

  const std::vector<Verdict>& verdicts();
  [[nodiscard]] const History& history(std::size_t device, Basis basis) const;
  DeviceEnergy energy_of(const WindowRecord& window, std::size_t position, Basis basis);
  Marks windows_between(Nanos from, Nanos to);

  const Header header_;

  std::mutex mutex_;  ///< Guards the next four members, and windows' sums and results.
  Tally tally_;
  std::vector<std::vector<History>> histories_;
  std::vector<std::pair<Basis, std::unique_ptr<WindowFit>>> fits_;
  std::vector<Verdict> verdicts_;  ///< Empty when new samples have come.

  std::mutex windows_mutex_;  ///< Guards the rest, and is taken after `mutex_`.
  std::vector<std::weak_ptr<WindowRecord>> watched_;
  std::map<const WindowRecord*, Past> open_;
  std::deque<Past> past_;  ///< In order of ending.
};

}  // namespace joulemark::detail::inline meter_folder

#pragma once

#include <atomic>

#include "joulemark/report.h"
#include "meter/history.h"
#include "regions/resolution.h"

namespace joulemark::detail::inline meter_folder {

/// A window's result, in little memory, since a program may keep a million.
struct WindowFigures {
  struct Part {
    std::optional<Joules> joules;
    bool counts = false;
    bool estimated = false;
  };
  std::vector<Part> parts;  ///< For each of its devices.
  Joules whole;
  Resolution resolution;
  std::shared_ptr<const std::vector<Warning>> run_warnings;
};

/// A stretch of a live run whose energy somebody wants back.
struct WindowRecord {
  std::string name;
  std::vector<std::size_t> devices;
  Nanos start{};
  bool named_devices = false;  ///< They count then, whether or not the job uses them.
  bool wants_gpus = true;
  bool marked = false;  ///< It is a call of a region, and shares with the others that are open.
  bool fitted = true;   ///< Otherwise its edges are only interpolated, which takes less time.
  std::uint32_t thread = 0;
  std::uint64_t task = 0;
  std::size_t place_among_open = 0;  ///< In its WindowBook.
  /// These two are set once, through WindowBook::close.
  std::atomic<bool> cancelled = false;
  std::atomic<Nanos> end{latest_time};

  /// For each of its devices and their curves, the sums at `start`, noted before they are dropped.
  std::vector<std::vector<History::Cumulative>> sums_at_start;
  /// Its part of each device's energy; empty if that is all of it.
  std::vector<double> shares;
  std::optional<WindowFigures> figures;

  [[nodiscard]] bool open() const { return end.load() == latest_time; }
};

}  // namespace joulemark::detail::inline meter_folder

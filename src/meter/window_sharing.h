#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "meter/window_record.h"

namespace joulemark::detail::inline meter_folder {

/// Splits each instant of each device equally among the open windows of one name, so that they add
/// up to their region. One that lies within another on its thread or task is of a region further
/// down, and shares only with those as deep.
///
/// It keeps two running sums for each name and device: all energy, and what one window gets of it.
class WindowSharing {
 public:
  /// A device's energy up to a recent time.
  using Counter = std::function<Joules(std::size_t device, Nanos)>;

  /// All three must be called in order of time. `end` sets the window's `shares`.
  void begin(const std::shared_ptr<WindowRecord>& window, const Counter& counter);
  void end(WindowRecord& window, const Counter& counter);
  /// Brings the sums up to a time, before its readings are dropped.
  void advance(Nanos time, const Counter& counter);

 private:
  struct Sums {
    Joules whole;
    Joules each;
  };
  struct Account {
    int open = 0;
    Nanos time{};
    Sums sums;
  };
  struct Member {
    std::shared_ptr<WindowRecord> window;
    std::size_t depth = 0;
    std::vector<Sums> at_start;
  };
  using Track = std::pair<std::uint32_t, std::uint64_t>;
  struct Namesakes {
    std::map<Track, std::vector<Member>> tracks;  ///< Each in order of beginning.
    std::map<std::pair<std::size_t, std::size_t>, Account> accounts;  ///< By depth and device.
  };

  static void bring_up(Account& account, std::size_t device, Nanos time, const Counter& counter);

  std::unordered_map<std::string, Namesakes> names_;
};

}  // namespace joulemark::detail::inline meter_folder

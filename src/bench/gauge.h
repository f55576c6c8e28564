#pragma once

#include <mutex>

#include "analysis/tally.h"

namespace joulemark::detail {

/// Follows a session past the end of its run, to tell what the machine draws between runs. It
/// covers the measured devices in the total, or else the estimated ones. Any thread may call it.
class Gauge final : public Sink {
 public:
  struct Sum {
    Joules joules;
    Nanos covered{};
  };
  /// All energy so far.
  struct Level {
    struct Device {
      Sum counted;  ///< As the report has it.
      Sum read;     ///< From power readings if there are any, which are steadier over a moment.
    };
    Nanos time{};
    std::map<std::string, Device> devices;
    bool measured = false;
    double gpu_memory = 0;
    double gpu_utilization = 0;  ///< The highest of the latest readings, in percent.
  };
  using Source = Sum Level::Device::*;

  /// For Session::Follower.
  Sink& follow(const Header& header);
  void samples(std::span<const Sample> batch) override;
  void fault(const Fault& fault) override;

  [[nodiscard]] Level level() const;
  /// Nothing unless every device has readings between the two.
  static std::optional<Watts> between(const Level& from, const Level& to, Source source);

 private:
  mutable std::mutex mutex_;
  Header header_;
  std::unique_ptr<Tally> tally_;
};

}  // namespace joulemark::detail

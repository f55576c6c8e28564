#pragma once

#include <random>

#include "analysis/analysis.h"
#include "regions/timeline.h"

namespace joulemark::detail::inline regions_folder {

/// A random sample of each region's calls, of bounded size, and the energy of each.
class CallReservoir {
 public:
  static constexpr std::size_t most_per_path = 500;
  static constexpr std::size_t most_in_all = 100'000;

  /// With `all`, it keeps every span.
  explicit CallReservoir(bool all) : all_(all) {}

  void offer(const Span& span, PathId path);
  /// Call it after the last offer, and before the first Pass.
  void close();
  /// Visits the calls that no device had a gap in.
  void for_each_whole(const std::function<void(PathId, const CallEnergy&)>& visit) const;

  /// Adds one device's energy, a stretch of time after another.
  class Pass {
   public:
    /// It books nothing before `from`. `counted` is as in Timeline::Options.
    Pass(CallReservoir& sample, Nanos from, bool estimated, std::vector<bool> counted);
    /// `joules` gives the energy between two times within the stretch.
    void book(Nanos from, Nanos to, const std::function<Joules(Nanos, Nanos)>& joules);
    void finish(double scale);

   private:
    struct Part {
      std::size_t call = 0;
      Joules joules;
      Nanos covered{};
    };
    CallReservoir* sample_;
    bool estimated_;
    std::vector<bool> counted_;
    std::size_t next_;
    std::vector<Part> open_;
    std::vector<Part> done_;
  };

 private:
  struct Call {
    Nanos start{};
    Nanos end{};
    PathId path = 0;
    std::uint16_t devices = 0;
    Joules measured;
    Joules estimated;
    bool booked = false;
    bool partial = false;
  };
  struct Reservoir {
    std::uint64_t offered = 0;
    bool in_pieces = false;  ///< Its calls are resumed, so that no span is a whole call.
    std::vector<Call> calls;
  };

  bool all_;
  std::vector<Reservoir> reservoirs_;
  std::size_t kept_ = 0;
  /// Taking every nth call in its place could miss a pattern, such as a heavy fourth step.
  std::minstd_rand random_;
  std::vector<Call> calls_;  ///< In order of their starts.
};

}  // namespace joulemark::detail::inline regions_folder

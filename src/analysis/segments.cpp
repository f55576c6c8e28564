#include "analysis/segments.h"

namespace joulemark::detail::inline analysis_folder {
namespace {

class CurveSink final : public Sink {
 public:
  CurveSink(const RunPlacement& placement, const SegmentVisitor& visit, Purpose purpose)
      : header_(placement.run->header()),
        placement_(placement),
        purpose_(purpose),
        visit_(visit),
        curves_(placement.devices.size()),
        statuses_(placement.devices.size()) {
    for (std::size_t device = 0; device < curves_.size(); ++device) {
      const Contribution& contribution = placement.devices[device];
      if (!contribution.basis) continue;
      const Basis basis = purpose == Purpose::fit ? contribution.detail : *contribution.basis;
      curves_[device].emplace(header_, device, basis, purpose);
    }
  }

  void samples(std::span<const Sample> batch) override {
    for (const Sample& sample : batch) {
      const Channel& channel = header_.channels[sample.channel];
      std::optional<EnergyCurve>& curve = curves_[channel.device];
      if (!curve) continue;
      if (is_status(header_, channel)) statuses_[channel.device].add(channel, sample);
      curve->add(channel, sample, scratch_);
      pass_on(channel.device);
    }
  }

  void outline(std::size_t device, const Extent& time, Joules joules) override {
    outlined_until_ = std::max(outlined_until_, time.end);
    const std::optional<Basis> basis = placement_.devices[device].basis;
    if (purpose_ == Purpose::fit || !basis || time.begin == time.end) return;
    visit_(device,
           {time.begin, time.end, joules, method_of(*basis), 0ns, joules / (time.end - time.begin)},
           {});
  }

  void end(const Ending& ending) override {
    for (auto& curve : curves_) {
      if (curve) curve->end_at(ending.time);
    }
  }

  void finish(Nanos run_end) {
    for (std::size_t device = 0; device < curves_.size(); ++device) {
      if (auto& curve = curves_[device]) curve->finish(run_end, scratch_);
      pass_on(device);
    }
  }

 private:
  void pass_on(std::size_t device) {
    for (const Segment& segment : scratch_) {
      if (segment.end > outlined_until_)
        visit_(device, segment.within(outlined_until_, segment.end), statuses_[device]);
    }
    scratch_.clear();
  }

  const Header& header_;
  const RunPlacement& placement_;
  Purpose purpose_;
  const SegmentVisitor& visit_;
  Nanos outlined_until_ = Nanos::min();
  std::vector<std::optional<EnergyCurve>> curves_;
  std::vector<Status> statuses_;
  Segments scratch_;
};

}  // namespace

void visit_segments(const RunPlacement& placement, const SegmentVisitor& visit, Purpose purpose) {
  CurveSink sink(placement, visit, purpose);
  placement.run->read_events(sink);
  sink.finish(placement.end);
}

}  // namespace joulemark::detail::inline analysis_folder

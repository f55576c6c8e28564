#include <algorithm>

#include "base/text.h"
#include "load/load.h"

namespace joulemark::detail::inline load_folder {
namespace {

/// Passes on the events of the channels that are kept, under their new numbers.
class Renumbering final : public Sink {
 public:
  Renumbering(const std::vector<std::optional<std::uint32_t>>& numbers, Sink& next)
      : numbers_(numbers), next_(next) {}

  void samples(std::span<const Sample> batch) override {
    kept_.clear();
    for (const Sample& sample : batch) {
      if (const auto number = numbers_[sample.channel])
        kept_.emplace_back(sample).channel = *number;
    }
    next_.samples(kept_);
  }

  void fault(const Fault& fault) override {
    if (const auto number = numbers_[fault.channel])
      next_.fault({*number, fault.message, fault.kind});
  }

  void warning(const Warning& warning) override { next_.warning(warning); }
  void end(const Ending& ending) override { next_.end(ending); }
  void close() override { next_.close(); }

 private:
  const std::vector<std::optional<std::uint32_t>>& numbers_;
  Sink& next_;
  std::vector<Sample> kept_;
};

bool is_wanted(const DeviceInfo& info, const Wanted& wanted) {
  const bool only_estimated = info.model && !info.model->reason.empty();
  return selects(wanted.devices, info) && (wanted.estimates || !only_estimated);
}

class NarrowedRun final : public Run {
 public:
  NarrowedRun(std::shared_ptr<const Run> whole, const Settings& settings)
      : Run(whole->header()), whole_(std::move(whole)), numbers_(header_.channels.size()) {
    for (const auto& [key, value] : settings.labels) header_.labels[key] = value;
    const auto devices = std::exchange(header_.devices, {});
    const auto channels = std::exchange(header_.channels, {});
    for (std::size_t device = 0; device < devices.size(); ++device) {
      if (!is_wanted(devices[device], settings.wanted)) continue;
      for (std::size_t channel = 0; channel < channels.size(); ++channel) {
        if (channels[channel].device != device) continue;
        numbers_[channel] = header_.channels.size();
        header_.channels.emplace_back(channels[channel]).device =
            static_cast<std::uint32_t>(header_.devices.size());
      }
      header_.devices.push_back(devices[device]);
      const std::string& within = devices[device].within;
      const auto outer = std::ranges::find(devices, within, &DeviceInfo::id);
      if (outer != devices.end() && !is_wanted(*outer, settings.wanted))
        header_.devices.back().in_total = true;
      if (!settings.wanted.devices.empty()) header_.devices.back().if_used = false;
      if (!settings.wanted.estimates) header_.devices.back().model.reset();
    }
  }

  std::vector<Warning> read_events(Sink& sink) const override {
    Renumbering renumbering(numbers_, sink);
    return whole_->read_events(renumbering);
  }

  void read_marks(const Extent& extent, Marks& marks) const override {
    whole_->read_marks(extent, marks);
  }

  [[nodiscard]] Stacks read_stacks() const override { return whole_->read_stacks(); }

 private:
  std::shared_ptr<const Run> whole_;
  std::vector<std::optional<std::uint32_t>> numbers_;
};

}  // namespace

Recording narrowed(Recording recording, const Settings& settings) {
  const Wanted& wanted = settings.wanted;
  if (wanted.devices.empty() && wanted.estimates && settings.labels.empty()) return recording;
  std::vector<DeviceInfo> recorded;
  for (const auto& run : recording.runs)
    std::ranges::copy(run->header().devices, std::back_inserter(recorded));
  if (const auto selector = unmatched(wanted.devices, recorded)) {
    throw Error(text("the recording has no device {}", in_quotes(*selector)),
                "Use the ids that the report shows without --devices, less any host");
  }
  for (auto& run : recording.runs) run = std::make_shared<NarrowedRun>(run, settings);
  return recording;
}

}  // namespace joulemark::detail::inline load_folder

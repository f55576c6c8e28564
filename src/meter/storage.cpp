#include "meter/storage.h"

#include "base/errors.h"
#include "base/text.h"
#include "record/launch.h"

namespace joulemark::detail::inline meter_folder {

Storage::Storage(const Settings& settings, Runs runs) {
  const bool temporary = settings.output.empty();
  try {
    const Path path = temporary ? scratch_.emplace().path() : settings.output;
    if (temporary && runs == Runs::one) return;
    const Launch launch = settings.job.empty() ? Launch::current() : Launch{settings.job};
    folder_.emplace(path, launch.job, launch.seat);
  } catch (const Error& error) {
    const auto* system = dynamic_cast<const SystemError*>(&error);
    if (!temporary && (system == nullptr || !system->out_of_space())) throw;
    failure_ = error.what();
  }
}

Path Storage::add_run(std::vector<Warning>& warnings) {
  try {
    if (folder_) return folder_->add_run();
    if (scratch_ && failure_.empty()) return scratch_->path();
  } catch (const SystemError& error) {
    if (!scratch_ && !error.out_of_space()) throw;
    failure_ = error.what();
  }
  warnings.push_back(
      {"recording-failed",
       text("Nothing was recorded, though the totals are unaffected: {}", failure_)});
  return {};
}

void Storage::discard() {
  if (folder_) folder_->discard();
}

}  // namespace joulemark::detail::inline meter_folder

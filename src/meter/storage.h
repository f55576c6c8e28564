#pragma once

#include "format/folder.h"
#include "format/scratch.h"
#include "settings/settings.h"

namespace joulemark::detail::inline meter_folder {

/// Where runs are recorded: the user's folder, or a temporary one that goes with this object.
///
/// A lack of space never stops a measurement. It only leaves the run without a folder.
class Storage {
 public:
  /// A temporary folder for one run is that run's own folder, which is quicker to make and remove.
  enum class Runs : std::uint8_t { one, several };

  /// Throws Error if the user's folder cannot be used.
  explicit Storage(const Settings& settings, Runs runs = Runs::one);

  /// The folder for a new run. It is empty if there is none, and `warnings` then says why.
  Path add_run(std::vector<Warning>& warnings);
  /// Takes back what this object made in the user's folder.
  void discard();
  /// Null for the user's folder.
  [[nodiscard]] ScratchFolder* scratch() { return scratch_ ? &*scratch_ : nullptr; }
  /// Removes a temporary folder now, and not with this object.
  void remove_temporary() { scratch_.reset(); }

 private:
  std::optional<ScratchFolder> scratch_;
  std::optional<RecordingFolder> folder_;
  std::string failure_;
};

}  // namespace joulemark::detail::inline meter_folder

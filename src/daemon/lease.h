#pragma once

// A GPU's settings outlive the process that made them. So before each change, a journal says what
// to put back. Its holder keeps a lock, which the kernel drops however it ends; a journal without a
// lock was abandoned, and anybody who may can act on it. Journals belong in a folder that a reboot
// empties, as it does the settings.

#include "base/clock.h"
#include "devices/control.h"

namespace joulemark::detail::inline daemon_folder {

/// The sole right to change one GPU's settings.
class Lease {
 public:
  /// First puts back what an earlier holder left. Throws Error if another one has it.
  Lease(const std::shared_ptr<GpuControl>& gpu, const Path& folder, Clock& clock);
  /// Restores. If that fails, the journal stays for a later try.
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  /// The limit to return to. One that somebody else has set meanwhile takes its place.
  [[nodiscard]] Watts found_limit() const;
  /// These three throw Error.
  void set_limit(Watts limit);
  void lock_clock(int megahertz);
  void restore();

  /// Acts on the GPU's journal, if it has one that was abandoned. Returns whether it did. Throws
  /// Error.
  static bool restore_abandoned(const std::shared_ptr<GpuControl>& gpu, const Path& folder);

 private:
  struct Journal {
    std::optional<Watts> found;
    std::vector<Watts>
        ours;  ///< The limits that we may have left: the last, and the one being set.
    bool clock = false;
  };

  Lease(std::shared_ptr<GpuControl> gpu, const Path& folder, File lock);
  [[nodiscard]] bool is_ours(Watts limit) const;
  void write(Journal journal);

  std::shared_ptr<GpuControl> gpu_;
  Path path_;
  File lock_;
  Journal journal_;
};

/// Each is named for its GPU's key.
std::vector<Path> journals_in(const Path& folder);

/// Makes the folder for journals. Throws Error if anybody else could write to it.
void prepare_journal_folder(const Path& folder);

}  // namespace joulemark::detail::inline daemon_folder

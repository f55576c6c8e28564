#pragma once

// A GPU's settings outlive the process that made them. So before each change, a journal says what
// to put back. Its holder keeps a lock, which the kernel drops however it ends; a journal without a
// lock was abandoned, and anybody who may can act on it. Journals belong in a folder that a reboot
// empties, as it does the settings.

#include "base/clock.h"
#include "devices/control.h"
#include "joulemark/error.h"

namespace joulemark::detail::inline daemon_folder {

/// No later try can restore from it.
class DamagedJournal : public Error {
 public:
  using Error::Error;
};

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
  /// These two are what it has set, unless that is what was there.
  [[nodiscard]] std::optional<Watts> lowered_limit() const {
    if (journal_.ours.empty() || journal_.ours.back() == journal_.found) return std::nullopt;
    return journal_.ours.back();
  }
  [[nodiscard]] std::optional<int> locked_clock() const { return locked_; }

  /// These throw Error.
  void set_limit(Watts limit);
  /// Only for a GPU whose clock nobody else has locked.
  void lock_clock(int megahertz);
  void unlock_clock();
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
    std::optional<int> highest_clock;  ///< Before it was locked.
  };

  Lease(std::shared_ptr<GpuControl> gpu, const Path& folder, File lock);
  [[nodiscard]] bool is_ours(Watts limit) const;
  void write(Journal journal);

  std::shared_ptr<GpuControl> gpu_;
  Path path_;
  File lock_;
  Journal journal_;
  std::optional<int> highest_clock_;
  std::optional<int> locked_;
};

inline Path journal_of(const std::string& key, const Path& folder) {
  return folder / (key + ".json");
}
std::vector<Path> journals_in(const Path& folder);

/// Makes the folder for journals. Throws Error if anybody else could write to it.
void prepare_journal_folder(const Path& folder);

}  // namespace joulemark::detail::inline daemon_folder

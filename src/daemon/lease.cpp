#include "daemon/lease.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"

namespace joulemark::detail::inline daemon_folder {
namespace {

/// False if another holder keeps it for that long.
File lock_of(const GpuControl& gpu, const Path& folder, Clock& clock, Nanos patience) {
  const Path path = folder / (gpu.key() + ".lock");
  File lock(path, O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
  if (!lock) throw SystemError(errno, text("cannot open {}", path.native()), "Check its folder");
  for (const Nanos deadline = clock.time() + patience;
       flock(lock.descriptor(), LOCK_EX | LOCK_NB) != 0; clock.sleep(20ms)) {
    if (clock.time() >= deadline) return {};
  }
  return lock;
}

}  // namespace

// A holder that has just left may still be restoring.
Lease::Lease(const std::shared_ptr<GpuControl>& gpu, const Path& folder, Clock& clock)
    : Lease(gpu, folder, lock_of(*gpu, folder, clock, 500ms)) {}

Lease::Lease(std::shared_ptr<GpuControl> gpu, const Path& folder, File lock)
    : gpu_(std::move(gpu)), path_(journal_of(gpu_->key(), folder)), lock_(std::move(lock)) {
  if (!lock_) {
    throw Error(text("another process holds the settings of {}", gpu_->key()),
                "Wait until it ends; a GPU has one holder at a time");
  }
  if (!path_exists(path_)) return;
  try {
    const auto stored = parse_json(read_file(path_).value_or(""));
    if (!stored.at("found_watts").is_null())
      journal_.found = Watts{stored.at("found_watts").get<double>()};
    for (const double watts : stored.at("set_watts")) journal_.ours.push_back({watts});
    journal_.clock = stored.at("clock_locked");
    if (const auto highest = stored.value("found_megahertz", nlohmann::json()); !highest.is_null())
      journal_.highest_clock = highest.get<int>();
  } catch (const nlohmann::json::exception&) {
    throw DamagedJournal(text("the journal {} is damaged", path_.native()),
                         "Check the GPU's power limit and clocks, and then remove that file");
  }
  restore();
}

Lease::~Lease() {
  try {
    restore();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the journal is the record.
  }
}

/// Drivers round, by less than a watt.
bool Lease::is_ours(Watts limit) const {
  return std::ranges::any_of(journal_.ours,
                             [&](Watts ours) { return std::abs((ours - limit).value) < 1; });
}

Watts Lease::found_limit() const {
  const Watts current = gpu_->limits().current;
  return is_ours(current) ? journal_.found.value_or(current) : current;
}

void Lease::write(Journal journal) {
  Json ours = Json::array();
  for (const Watts limit : journal.ours) ours.push_back(limit.value);
  replace_file(path_, dump({{"found_watts", or_null(journal.found)},
                            {"set_watts", ours},
                            {"clock_locked", journal.clock},
                            {"found_megahertz", or_null(journal.highest_clock)}}));
  journal_ = std::move(journal);
}

void Lease::set_limit(Watts limit) {
  const Watts found = found_limit();
  const Watts before = gpu_->limits().current;
  write({found, {before, limit}, journal_.clock, journal_.highest_clock});
  gpu_->set_limit(limit);
  const Watts after = gpu_->limits().current;
  write({found, {after}, journal_.clock, journal_.highest_clock});
  if (std::abs((after - limit).value) >= 1) {
    throw Error(text("{} took {} W in place of {} W", gpu_->key(), after.value, limit.value),
                "Something else may manage its limit");
  }
}

void Lease::lock_clock(int megahertz) {
  const Journal before = journal_;
  if (!highest_clock_) highest_clock_ = gpu_->clocks().front();
  if (!before.clock) write({before.found, before.ours, true, highest_clock_});
  try {
    gpu_->lock_clock(megahertz);
  } catch (const Error&) {
    // A card that cannot lock its clock cannot unlock it either, unless it has got halfway.
    if (!before.clock && gpu_->clock_state().lock != GpuControl::ClockState::Lock::shown)
      write(before);
    throw;
  }
  locked_ = megahertz;
}

void Lease::unlock_clock() {
  if (!journal_.clock) return;
  gpu_->unlock_clock(journal_.highest_clock);
  locked_.reset();
  write({journal_.found, journal_.ours});
}

void Lease::restore() {
  if (const auto found = journal_.found) {
    const Watts current = gpu_->limits().current;
    if (is_ours(current) && current != *found) gpu_->set_limit(*found);
  }
  if (journal_.clock) gpu_->unlock_clock(journal_.highest_clock);
  journal_ = {};
  locked_.reset();
  unlink(path_.c_str());
}

bool Lease::restore_abandoned(const std::shared_ptr<GpuControl>& gpu, const Path& folder) {
  File lock = path_exists(journal_of(gpu->key(), folder))
                  ? lock_of(*gpu, folder, system_clock(), 0ns)
                  : File();
  if (!lock) return false;
  const Lease taken_over(gpu, folder, std::move(lock));
  return true;
}

std::vector<Path> journals_in(const Path& folder) {
  std::vector<Path> files = list_folder(folder);
  std::erase_if(files, [](const Path& file) { return file.extension() != ".json"; });
  return files;
}

void prepare_journal_folder(const Path& folder) {
  struct stat status{};
  if ((mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) || lstat(folder.c_str(), &status) != 0)
    throw SystemError(errno, text("cannot make {}", folder.native()),
                      "Check its parent, and run as root");
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 0022U) != 0) {
    throw Error(text("{} is not a folder that this user alone can write to", folder.native()),
                "Remove it, or correct its owner and mode");
  }
}

}  // namespace joulemark::detail::inline daemon_folder

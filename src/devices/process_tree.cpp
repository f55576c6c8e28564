// A large machine has thousands of processes, so this looks at each only when it is new, and from
// then on only at the job's.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <set>

#include "base/text.h"
#include "devices/attribute.h"
#include "devices/job_processes.h"

namespace joulemark::detail::inline devices_folder {
namespace {

struct ProcessStat {
  int id = 0;
  int parent = 0;
  std::int64_t own_ticks = 0;
  std::int64_t reaped_ticks = 0;  ///< Of the descendants that it has waited for.
  std::int64_t started = 0;
  bool drops_children = false;  ///< It ignores SIGCHLD, so the kernel keeps no time of theirs.
  std::int64_t stack = 0;
  bool ended = false;
};

/// Nothing if it is gone, or is a thread.
std::optional<ProcessStat> stat_of(const Path& procfs, int id) {
  const std::string line = read_file(text("{}/{}/stat", procfs.native(), id), 1024).value_or("");
  // The name may hold anything. After it and the state, these are proc(5)'s fields 4 to 38.
  const std::size_t name_end = line.rfind(')');
  if (name_end == std::string::npos || name_end + 4 > line.size()) return std::nullopt;
  std::array<std::int64_t, 39> fields{};
  const char* next = line.data() + name_end + 3;
  const char* const end = line.data() + line.size();
  for (std::size_t field = 4; field < fields.size() && next < end; ++field)
    next = std::from_chars(next + 1, end, fields.at(field)).ptr;
  if (fields[38] < 0) return std::nullopt;
  return ProcessStat{id,
                     static_cast<int>(fields[4]),
                     fields[14] + fields[15],
                     fields[16] + fields[17],
                     fields[22],
                     (fields[33] >> (SIGCHLD - 1) & 1) != 0,
                     fields[28],
                     line[name_end + 2] == 'Z' && fields[20] <= 1};
}

bool has_children() {
  siginfo_t ignored{};
  return waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

class WatchedTree final : public ProcessTree {
 public:
  WatchedTree(const System& system, int root)
      : root_(root), procfs_(system.procfs), load_(procfs_ / "loadavg", 128) {
    if (const auto stat = stat_of(procfs_, root)) members_.push_back(*stat);
    newest_.fill(newest_id());
    if (root != getpid() || has_children()) adopt(listed_ids());
  }

  Reading cpu_time() override {
    follow_members();
    if (members_.empty() && root_ == getpid())
      return Reading::failure(text("{} does not show this process", procfs_.native()));
    adopt(new_ids());
    std::erase_if(departed_, [](const auto& entry) { return now() - entry.second > 10s; });
    if (std::ranges::any_of(members_, &ProcessStat::drops_children))
      return Reading::failure(
          "a process ignores SIGCHLD, which hides its children's time; use --job-scope cgroup");
    return Reading::of(ticks_ * 1'000'000 / sysconf(_SC_CLK_TCK));
  }

  [[nodiscard]] Owner owner_of(int process) const override {
    const bool member = std::ranges::count(members_, process, &ProcessStat::id) > 0;
    return member || departed_.contains(process) || is_own_orphan(process)
               ? Owner::job
               : other_if_alive(process);
  }

  /// A worker that was started in the background loses its parent, and keeps our process group. A
  /// job that one script has started beside us has that too, but its parent is ours, or lives.
  [[nodiscard]] bool is_own_orphan(int process) const {
    if (root_ != getpid() || getpgid(process) != getpgrp()) return false;
    std::optional<ProcessStat> eldest = stat_of(procfs_, process);
    for (int depth = 0; eldest && depth < 32 && getsid(eldest->parent) == getsid(0); ++depth)
      eldest = stat_of(procfs_, eldest->parent);
    // If our own line of parents ends there, it is not an orphan.
    for (auto own = stat_of(procfs_, getpid()); eldest && own;
         own = stat_of(procfs_, own->parent)) {
      if (own->id == eldest->id) return false;
      if (getsid(own->parent) != getsid(0)) return own->id == getsid(0);
    }
    return false;
  }

  [[nodiscard]] std::vector<Member> members() const override {
    std::vector<Member> living;
    for (const ProcessStat& member : members_) {
      if (!member.ended) living.push_back({member.id, member.parent, member.stack});
    }
    return living;
  }

  [[nodiscard]] std::vector<std::string> scopes() const override {
    constexpr std::size_t most = 32;
    std::error_code ignored;
    const Path space = std::filesystem::read_symlink(procfs_ / "self/ns/pid", ignored);
    std::vector<std::string> scopes;
    for (int id = root_; id > 0 && scopes.size() < most;
         id = stat_of(procfs_, id).value_or(ProcessStat{}).parent)
      scopes.push_back(text("{}/{}", space.native(), id));
    return scopes;
  }

 private:
  /// A member that exits passes its time on to the one that waits for it, where what was counted
  /// already must not count again. Parents are read first, so that may show one round later. If it
  /// never does, nobody in the job waited.
  void follow_members() {
    std::int64_t reaped = 0;
    std::int64_t counted = 0;
    std::vector<ProcessStat> living;
    for (const ProcessStat& before : members_) {
      const auto after = stat_of(procfs_, before.id);
      if (after && after->started == before.started) {
        ticks_ += std::max<std::int64_t>(after->own_ticks - before.own_ticks, 0);
        reaped += after->reaped_ticks - before.reaped_ticks;
        living.push_back(*after);
      } else {
        counted += before.own_ticks + before.reaped_ticks;
        departed_[before.id] = now();
      }
    }
    members_ = std::move(living);
    reaped = std::max<std::int64_t>(reaped - awaited_ticks_, 0);
    ticks_ += std::max<std::int64_t>(reaped - counted, 0);
    awaited_ticks_ = std::max<std::int64_t>(counted - reaped, 0);
  }

  /// Zero where the kernel does not tell.
  int newest_id() {
    const std::string_view line = trim(load_.read().value_or(""));
    return static_cast<int>(parse_integer(line.substr(line.rfind(' ') + 1)).value_or(0));
  }

  [[nodiscard]] std::vector<int> listed_ids() const {
    std::vector<int> ids;
    for (const Path& entry : list_folder(procfs_)) {
      if (const auto id = parse_integer(entry.filename().native()))
        ids.push_back(static_cast<int>(*id));
    }
    return ids;
  }

  /// An id is given out a moment before its process shows, so each is tried in two rounds.
  std::vector<int> new_ids() {
    constexpr int most_guesses = 200;
    const int old = newest_[0];
    const int newest = newest_id();
    newest_ = {newest_[1], newest};
    std::vector<int> ids;
    if (newest > 0 && newest >= old && newest - old <= most_guesses) {
      for (int id = old + 1; id <= newest; ++id) ids.push_back(id);
      return ids;
    }
    ids = listed_ids();
    if (newest > 0)  // Ids wrap around.
      std::erase_if(ids, [&](int id) {
        return newest > old ? id <= old || id > newest : id <= old && id > newest;
      });
    return ids;
  }

  void adopt(const std::vector<int>& ids) {
    if (ids.empty()) return;
    std::set<int> known;
    for (const ProcessStat& member : members_) known.insert(member.id);
    std::multimap<int, ProcessStat> by_parent;
    for (const int id : ids) {
      if (const auto stat = known.contains(id) ? std::nullopt : stat_of(procfs_, id))
        by_parent.emplace(stat->parent, *stat);
    }
    for (std::size_t index = 0; index < members_.size(); ++index) {
      for (auto [child, end] = by_parent.equal_range(members_[index].id); child != end; ++child) {
        ticks_ += child->second.own_ticks + child->second.reaped_ticks;
        members_.push_back(child->second);
      }
    }
  }

  int root_;
  Path procfs_;
  Attribute load_;
  std::vector<ProcessStat> members_;  ///< Parents come before their children.
  std::map<int, Nanos> departed_;     ///< A GPU's driver may still tell of these.
  std::array<int, 2> newest_{};       ///< The newest id in each of the last two rounds.
  std::int64_t ticks_ = 0;
  std::int64_t awaited_ticks_ = 0;
};

}  // namespace

JobProcesses::Owner other_if_alive(int process) {
  // Unlike /proc, this also finds the processes that `hidepid` hides.
  return getpgid(process) >= 0 || errno != ESRCH ? JobProcesses::Owner::other
                                                 : JobProcesses::Owner::unknown;
}

std::vector<std::string> words_of(int process, const char* file) {
  std::vector<std::string> words = split(
      read_file(text("/proc/{}/{}", process, file), std::size_t{1} << 20U).value_or(""), '\0');
  std::erase(words, "");
  return words;
}

bool is_running(int process) {
  const auto stat = stat_of("/proc", process);
  return stat && !stat->ended;
}

std::unique_ptr<ProcessTree> process_tree(const System& system, int root) {
  return std::make_unique<WatchedTree>(system, root);
}

}  // namespace joulemark::detail::inline devices_folder

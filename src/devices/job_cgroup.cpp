#include <sys/stat.h>

#include "base/text.h"
#include "devices/cgroup.h"
#include "devices/job_processes.h"
#include "joulemark/error.h"

namespace joulemark::detail::inline devices_folder {
namespace {

class JobCgroup final : public JobProcesses {
 public:
  explicit JobCgroup(CgroupUsage group) : group_(std::move(group)) {}

  Reading cpu_time() override {
    std::erase_if(seen_, [](const auto& entry) { return now() - entry.second > 10s; });
    note_members(group_.folder);
    std::error_code error;
    for (std::filesystem::recursive_directory_iterator entry(group_.folder, error), end;
         !error && entry != end; entry.increment(error)) {
      if (entry->path().filename() == "cgroup.procs" && entry.depth() > 0)
        note_members(entry->path().parent_path());
    }
    return group_.cpu_microseconds();
  }

  [[nodiscard]] Owner owner_of(int process) const override {
    return seen_.contains(process) ? Owner::job : other_if_alive(process);
  }

  [[nodiscard]] std::vector<std::string> scopes() const override {
    // Containers each call theirs the root, so a path would not do.
    struct stat status{};
    stat(group_.folder.c_str(), &status);
    return {text("cgroup/{}", status.st_ino)};
  }

 private:
  void note_members(const Path& folder) {
    for (const std::string& line :
         split(read_file(folder / "cgroup.procs", 65536).value_or(""), '\n')) {
      if (const auto id = parse_integer(line)) seen_[static_cast<int>(*id)] = now();
    }
  }

  CgroupUsage group_;
  std::map<int, Nanos> seen_;
};

}  // namespace

std::unique_ptr<JobProcesses> job_cgroup(const System& system) {
  if (auto group = own_cgroup(system)) return std::make_unique<JobCgroup>(std::move(*group));
  throw Error("this process has no cgroup of its own that counts CPU time",
              "Use --job-scope tree, or start it with `systemd-run --user --scope`. Slurm makes "
              "one with JobAcctGatherType=jobacct_gather/cgroup");
}

}  // namespace joulemark::detail::inline devices_folder

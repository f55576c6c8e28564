#pragma once

#include "devices/sensor.h"

namespace joulemark::detail::inline devices_folder {

enum class JobScope : std::uint8_t { tree, cgroup, none };

/// The processes that count as the job. One thread at a time may call it.
class JobProcesses {
 public:
  enum class Owner : std::uint8_t { job, other, unknown };

  virtual ~JobProcesses() = default;
  /// Their CPU time in microseconds, since some moment. Those that have exited still count.
  virtual Reading cpu_time() = 0;
  /// As of the latest `cpu_time`. A process that came and went unseen is unknown.
  [[nodiscard]] virtual Owner owner_of(int process) const = 0;
  /// For Header::scopes.
  [[nodiscard]] virtual std::vector<std::string> scopes() const = 0;
};

/// A process and its descendants.
class ProcessTree : public JobProcesses {
 public:
  struct Member {
    int id = 0;
    int parent = 0;
    std::int64_t stack =
        0;  ///< Its address, which changes when the process starts another program.
  };

  /// As of the latest `cpu_time`, with parents before their children. None has ended.
  [[nodiscard]] virtual std::vector<Member> members() const = 0;
};

std::unique_ptr<ProcessTree> process_tree(const System& system, int root);
/// This process's cgroup, or under Slurm its job's. Throws Error if it has none of its own.
std::unique_ptr<JobProcesses> job_cgroup(const System& system);

/// False for one that has ended and waits for its parent.
bool is_running(int process);
/// The NUL-separated words of one of a process's files in /proc.
std::vector<std::string> words_of(int process, const char* file);

/// The owner of a process that is not the job's, as far as is known.
JobProcesses::Owner other_if_alive(int process);

}  // namespace joulemark::detail::inline devices_folder

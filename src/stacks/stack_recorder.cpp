#include "stacks/stack_recorder.h"

#include <sys/syscall.h>
#include <unistd.h>
#include <condition_variable>
#include <list>
#include <set>

#include "base/text.h"
#include "base/thread.h"
#include "devices/job_processes.h"
#include "stacks/beacon_inbox.h"
#include "stacks/native_sampler.h"
#include "stacks/python_sampler.h"
#include "stacks/shortfall.h"
#include "stacks/thread_times.h"

namespace joulemark::detail::inline stacks_folder {
namespace {

constexpr std::size_t most_python_samplers = 64;
constexpr std::size_t most_running_samplers = 8;
constexpr std::size_t most_native_samplers = 8;
/// The part of a CPU for sampling Python. With more processes than `sharing`, it grows.
constexpr double python_budget = 0.1;
constexpr std::size_t sharing = 6;
/// Shells and other small helpers take less than this, and are not worth a perf.
constexpr Nanos least_native_time = 20ms;

bool is_python(const std::string& word) {
  return Path(word).filename().native().starts_with("python") || word.ends_with(".py");
}

Path link_of(const Path& link) {
  std::error_code ignored;
  return std::filesystem::read_symlink(link, ignored);
}

bool has_gpu_open(int process) {
  return std::ranges::any_of(list_folder(text("/proc/{}/fd", process)), [](const Path& descriptor) {
    const Path file = link_of(descriptor);
    return file == "/dev/nvidia-uvm" || file == "/dev/kfd";
  });
}

bool has_blocking_launches(int process) {
  return std::ranges::count(words_of(process, "environ"), "CUDA_LAUNCH_BLOCKING=1") > 0;
}

}  // namespace

class StackRecorder::Follower {
 public:
  void note_gpu(const std::string& id, int process) {
    const std::lock_guard lock(mutex_);
    gpu_users_[process].insert(id);
  }

  void expect(const std::vector<std::string>& command) {
    const auto program =
        contains(command.front(), "/") ? Path(command.front()) : find_tool(command.front());
    const bool is_shell = program && program->filename().native().ends_with("sh") &&
                          program->filename().native().size() <= 4;
    if (!program || read_file(*program, 4) != "\177ELF" || is_shell ||
        std::ranges::any_of(command, is_python))
      return;
    // perf would mix up our own libraries with the command's, if it were told of them.
    if (!start_native(text("--tid {} --synth no {}", syscall(SYS_gettid), NativeSampler::awaitable),
                      program->filename()))
      return;
    inherits_native_ = natives_.back().second->await_start();
    if (!inherits_native_) natives_.clear();  // It is tried again once the command runs.
  }

  void start(const Path& run, int root, bool is_new) {
    writer_.open(run);
    thread_ = background_thread([this, root, is_new] { follow(root, is_new); });
  }

  std::optional<Warning> finish() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    woken_.notify_all();
    if (thread_.joinable()) thread_.join();
    return shortfall_.warning();
  }

  bool has_gpu = false;  ///< Only a GPU's energy goes to threads that wait.
  BeaconInbox beacons;   ///< After `start`, it is the following thread's.

 private:
  struct Process {
    ThreadTimes times;
    int depth = 0;
    std::int64_t stack = -1;
    std::string name;
    bool is_python = false;
    bool has_native = false;  ///< A perf has been tried on it, or on an ancestor.
    std::unique_ptr<PythonSampler> python;
    std::unique_ptr<PythonSampler> running;  ///< Beside that, once it works in bursts.
    std::set<std::string> gpus;
  };

  void follow(int root, bool is_new) {
    try {
      const auto tree = process_tree({}, root);
      std::optional<Nanos> before = is_new ? std::optional(now() - 1ms) : std::nullopt;
      for (Nanos pause{}; shortfall_.stopped_early.empty() && rest(pause);) {
        const Nanos time = now();
        const Nanos worked = read_clock(CLOCK_THREAD_CPUTIME_ID);
        const Reading whole = tree->cpu_time();
        const int busy = look_at(tree->members(), before);
        if (whole.ok()) note_unseen_processes(whole.value * 1us, before.value_or(time), time);
        before = time;
        if (time > next_chores_) do_chores();
        // Many threads are read less often, to bound both the cost and the file.
        pause = std::clamp<Nanos>(
            std::max<Nanos>(3ms * busy, 40 * (read_clock(CLOCK_THREAD_CPUTIME_ID) - worked)), 20ms,
            500ms);
      }
    } catch (const std::exception& error) {
      shortfall_.stopped_early = error.what();
    }
    note_gpus();
    beacons.collect(writer_);
    beacons = {};  // Which tells the senders to stop.
    for (auto& entry : processes_) retire(entry.second, true);
    finish_natives(true);
    for (const auto& python : retired_) python->finish(10s);
    retired_.clear();
    if (const auto failure = writer_.flush()) shortfall_.stopped_early = *failure;
  }

  /// False once it is to stop.
  bool rest(Nanos pause) {
    // The kernel may hold as few as ten messages of beacons.
    const Nanos longest = beacons.has_heard_any() ? 40ms : pause;
    for (Nanos left = pause;; left -= longest) {
      std::unique_lock lock(mutex_);
      if (woken_.wait_for(lock, std::min(left, longest), [this] { return stopping_; }))
        return false;
      lock.unlock();
      beacons.collect(writer_);
      if (left <= longest) return true;
    }
  }

  /// Returns how many threads were busy.
  int look_at(const std::vector<ProcessTree::Member>& members, std::optional<Nanos> before) {
    std::set<int> living;
    std::set<int> parents;
    for (const ProcessTree::Member& member : members) {
      living.insert(member.id);
      parents.insert(member.parent);
    }
    for (auto& [id, process] : processes_) {
      if (!living.contains(id)) retire(process, true);
    }
    std::erase_if(processes_, [&](const auto& entry) { return !living.contains(entry.first); });
    int busy = 0;
    for (const ProcessTree::Member& member : members) {
      if (!processes_.contains(member.id)) {
        const auto parent = processes_.find(member.parent);
        const bool has_parent = parent != processes_.end();
        Process& process =
            processes_.emplace(member.id, Process{ThreadTimes(member.id, before)}).first->second;
        process.depth = has_parent ? parent->second.depth + 1 : processes_.size() > 1 ? 1 : 0;
        // A perf follows only the children that start after it.
        process.has_native =
            inherits_native_ || (before && has_parent && parent->second.has_native);
      }
      Process& process = processes_.at(member.id);
      // A process that is ending has no stack.
      if ((member.stack != 0 || process.stack < 0) &&
          std::exchange(process.stack, member.stack) != member.stack)
        meet(member.id, process, before.value_or(now()));
      seen_time_ -= process.times.total();
      busy += process.times.read(parents.contains(member.id), writer_);
      seen_time_ += process.times.total();
      sample(member.id, process, !before && process.depth == 0 && !parents.contains(member.id));
    }
    return busy;
  }

  /// `whole` is the CPU time of the tree, in which a parent has that of the children that it waited
  /// for.
  void note_unseen_processes(Nanos whole, Nanos start, Nanos end) {
    constexpr int id = 0;
    if (!whole_at_first_) whole_at_first_ = whole - seen_time_;
    const Nanos rest = whole - whole_at_first_.value_or(0ns) - seen_time_;
    if (rest < 10ms || start == end) return;  // The tree's is in whole ticks.
    if (!std::exchange(has_unseen_, true)) writer_.process(id, UINT8_MAX, start, "brief processes");
    writer_.cpu_time(id, id, {start, end, seconds(rest)});
    seen_time_ += rest;
  }

  /// It is new, or runs another program now.
  void meet(int id, Process& process, Nanos since) {
    retire(process, false);
    process.name = read_word(text("/proc/{}/comm", id));
    const Path program = link_of(text("/proc/{}/exe", id));
    process.is_python = is_python(program.empty() ? process.name : program.native());
    writer_.process(id, process.depth, since, process.name);
    beacons.admit(id);
    if (has_blocking_launches(id)) writer_.launches_block(id);
    {
      const std::lock_guard lock(mutex_);
      pythons_.erase(id);
      if (process.is_python) pythons_.insert(id);
    }
    if (!process.is_python) return;
    if (!py_spy_ || count_of(&Process::python) >= most_python_samplers) {
      shortfall_.add(process.name, py_spy_ ? text("at most {} Python processes are sampled at once",
                                                  most_python_samplers)
                                           : "py-spy is not installed. Run: pip install py-spy");
      return;
    }
    process.python = std::make_unique<PythonSampler>(*py_spy_, id, PythonSampler::Threads::all,
                                                     budget_of(id, process), writer_);
  }

  void sample(int id, Process& process, bool is_asked_for) {
    if (process.python) {
      process.python->upkeep(budget_of(id, process));
      if (process.python->failure().empty()) return sample_running(id, process);
      if (is_running(id)) shortfall_.add_python(process.name, process.python->failure());
      retire(process, false);
    }
    if (process.is_python || process.has_native ||
        (!is_asked_for && process.times.total() < least_native_time))
      return;
    process.has_native = true;
    start_native(text("--pid {}", id), process.name);
  }

  void sample_running(int id, Process& process) {
    const double budget = budget_of(id, process) / 2;
    if (process.running) return process.running->upkeep(budget);
    if (py_spy_ && process.times.works_in_bursts() &&
        count_of(&Process::running) < most_running_samplers)
      process.running = std::make_unique<PythonSampler>(
          *py_spy_, id, PythonSampler::Threads::running, budget, writer_);
  }

  bool start_native(const std::string& target, const std::string& name) {
    if (!perf_ || natives_.size() == most_native_samplers) {
      shortfall_.add(
          name,
          perf_ ? text("at most {} compiled programs are sampled at once", most_native_samplers)
                : "perf is not installed. It is in the package linux-perf, linux-tools or perf");
      return false;
    }
    natives_.emplace_back(
        name, std::make_unique<NativeSampler>(
                  *perf_, target, has_gpu, writer_, [this, self = getpid()](int process) {
                    const std::lock_guard lock(mutex_);
                    return process != self && !pythons_.contains(process);
                  }));
    return true;
  }

  void retire(Process& process, bool has_ended) {
    if (has_ended) process.times.end(writer_);
    for (auto* sampler : {&process.python, &process.running}) {
      if (!*sampler) continue;
      (*sampler)->stop();
      retired_.push_back(std::move(*sampler));
    }
  }

  [[nodiscard]] std::size_t count_of(std::unique_ptr<PythonSampler> Process::* sampler) const {
    return std::ranges::count_if(
        processes_, [&](const auto& entry) { return entry.second.*sampler != nullptr; });
  }

  /// The first process matters most, and mostly has the deepest stacks. So do those that feed a
  /// GPU.
  [[nodiscard]] double budget_of(int id, const Process& process) const {
    return process.depth == 0 || beacons.has_heard_from(id)
               ? python_budget
               : python_budget / static_cast<double>(std::clamp<std::size_t>(
                                     count_of(&Process::python), 1, sharing));
  }

  void note_gpus() {
    for (auto& [id, process] : processes_) {
      std::unique_lock lock(mutex_);
      std::set<std::string> gpus = gpu_users_[id];
      lock.unlock();
      if (process.gpus.empty() && has_gpu_open(id)) gpus.insert(any_gpu);
      for (const std::string& gpu : gpus) {
        if (process.gpus.insert(gpu).second) writer_.gpu(id, gpu);
      }
    }
  }

  void finish_natives(bool all) {
    natives_.remove_if([&](const auto& entry) {
      if (!all && !entry.second->has_ended()) return false;
      if (const std::string failure = entry.second->finish(); !failure.empty())
        shortfall_.add_native(entry.first, failure);
      return true;
    });
  }

  void do_chores() {
    next_chores_ = now() + 750ms;
    note_gpus();
    retired_.remove_if([](const auto& python) { return python->finish(0ns); });
    finish_natives(false);
    shortfall_.stopped_early = writer_.flush().value_or("");
  }

  const std::optional<Path> py_spy_ = find_tool("py-spy");
  const std::optional<Path> perf_ = find_tool("perf");
  StackWriter writer_;

  std::mutex mutex_;  ///< Guards the next three.
  bool stopping_ = false;
  std::map<int, std::set<std::string>> gpu_users_;
  std::set<int> pythons_;
  std::condition_variable woken_;

  // Between `start` and `finish`, these are the following thread's.
  std::map<int, Process> processes_;
  std::list<std::unique_ptr<PythonSampler>> retired_;
  std::list<std::pair<std::string, std::unique_ptr<NativeSampler>>>
      natives_;  ///< With their programs' names.
  bool inherits_native_ = false;
  Nanos next_chores_{};
  Nanos seen_time_{};  ///< All CPU time that was written.
  std::optional<Nanos> whole_at_first_;
  bool has_unseen_ = false;
  Shortfall shortfall_;
  std::thread thread_;
};

StackRecorder::StackRecorder() : follower_(std::make_shared<Follower>()) {}
StackRecorder::~StackRecorder() { follower_->finish(); }

std::function<void(const std::string&, int)> StackRecorder::gpu_listener() const {
  return [follower = follower_](const std::string& id, int process) {
    follower->note_gpu(id, process);
  };
}

void StackRecorder::expect_gpu() { follower_->has_gpu = true; }
std::vector<std::string> StackRecorder::ask_for_beacons(std::map<std::string, std::string> gpus) {
  return follower_->beacons.open(std::move(gpus));
}
void StackRecorder::expect(const std::vector<std::string>& command) { follower_->expect(command); }
void StackRecorder::start(const Path& run, int process, bool is_new) {
  follower_->start(run, process, is_new);
}
std::optional<Warning> StackRecorder::finish() { return follower_->finish(); }

}  // namespace joulemark::detail::inline stacks_folder

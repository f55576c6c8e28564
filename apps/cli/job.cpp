#include "job.h"

#include <cstdlib>
#include "base/errors.h"
#include "base/text.h"
#include "startup.h"

namespace joulemark::cli {
namespace {

using namespace std::chrono_literals;
using detail::text;
using detail::words_of;

std::map<std::string, std::string> gpus_by_uuid(const detail::Selection& selection) {
  std::map<std::string, std::string> ids;
  for (const detail::Device& device : selection.devices) {
    if (!device.info.uuid.empty()) ids.emplace(detail::lower(device.info.uuid), device.info.id);
  }
  return ids;
}

/// Gives this process another's choice of GPUs, for as long as it lives.
class BorrowedVisibility {
 public:
  explicit BorrowedVisibility(int process) {
    const std::vector<std::string> theirs = words_of(process, "environ");
    for (const std::string name : {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER",
                                   "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"}) {
      ours_[name] = detail::environment(name.c_str());
      const auto entry = std::ranges::find_if(
          theirs, [&](const std::string& word) { return word.starts_with(name + "="); });
      set(name,
          entry == theirs.end() ? std::nullopt : std::optional(entry->substr(name.size() + 1)));
    }
  }
  ~BorrowedVisibility() {
    for (const auto& [name, value] : ours_) set(name, value);
  }
  BorrowedVisibility(const BorrowedVisibility&) = delete;
  BorrowedVisibility& operator=(const BorrowedVisibility&) = delete;

 private:
  static void set(const std::string& name, const std::optional<std::string>& value) {
    value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }

  std::map<std::string, std::optional<std::string>> ours_;
};

}  // namespace

FollowedJob::FollowedJob(const Arguments& arguments) : process_(arguments.count("pid")) {
  if (process_ && !detail::is_running(*process_))
    throw Error(text("there is no process {} that you can see", *process_),
                "Find its id with `pgrep -a NAME`");
  if (process_ && arguments.settings.wanted.scope == detail::JobScope::cgroup)
    throw detail::UsageError("--pid makes that process and its descendants the job",
                             "Leave out --job-scope cgroup");
  if (!arguments.option("functions")) return;
  if (!process_ && arguments.operands.empty())
    throw detail::UsageError("--functions needs a process to look at",
                             "Add --pid N, or use `joulemark run`");
  stacks_.emplace();
  wants_beacons_ = !process_ && !arguments.option("no-beacons");
}

detail::Selection FollowedJob::select(const detail::SignalGate& gate, detail::Wanted wanted,
                                      int failure_status) {
  wanted.process = process_;
  if (stacks_) wanted.on_gpu_use = stacks_->gpu_listener();
  std::optional<BorrowedVisibility> visibility;
  if (process_) visibility.emplace(*process_);
  detail::Selection selection = discover_patiently(gate, wanted, failure_status);
  if (stacks_ && std::ranges::any_of(selection.devices, detail::whole_of_kind("gpu")))
    stacks_->expect_gpu();
  if (stacks_ && wants_beacons_) variables_ = stacks_->ask_for_beacons(gpus_by_uuid(selection));
  return selection;
}

detail::Session::Options FollowedJob::prepare(detail::Session::Options options) {
  if (stacks_)
    options.kept_bytes = SIZE_MAX;  // Functions are worked out at the end, from all readings.
  if (stacks_ && !process_) stacks_->expect(options.command);
  if (process_) options.command = words_of(*process_, "cmdline");
  return options;
}

std::vector<std::string> FollowedJob::variables(const detail::Session& session) const {
  std::vector<std::string> all = session.marks().variables();
  all.insert(all.end(), variables_.begin(), variables_.end());
  return all;
}

void FollowedJob::begin(detail::Session& session, std::optional<int> command) {
  if (stacks_ && !session.folder().empty())
    stacks_->start(session.folder(), process_.value_or(command.value_or(0)), !process_);
}

void FollowedJob::end(detail::Session& session) {
  if (stacks_) session.warn(stacks_->finish());
  stacks_.reset();
}

bool sleep_until(const detail::SignalGate& gate, detail::Nanos time, std::optional<int> process) {
  while (!process || detail::is_running(*process)) {
    const detail::Nanos left = time - detail::now();
    const auto signal = gate.next(process ? std::min<detail::Nanos>(left, 20ms) : left);
    if (signal && signal->si_signo != SIGCHLD && signal->si_signo != SIGWINCH) return false;
    if (!signal && detail::now() >= time) return true;
  }
  return false;
}

}  // namespace joulemark::cli

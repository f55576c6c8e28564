#include "stacks/py_spy_output.h"

#include <map>

#include "base/json.h"
#include "base/text.h"
#include "import/chrome_trace.h"

namespace joulemark::detail::inline stacks_folder {
namespace {

/// The outermost frame is as in "thread (8306): worker". Before Python 3.11, it has an address
/// for the id.
int thread_in(const std::string& frame, int process) {
  if (frame.ends_with("): MainThread")) return process;
  const std::size_t open = frame.find('(') + 1;
  const std::string number = frame.substr(open, frame.find(')') - open);
  const auto id = parse_integer(number);
  return static_cast<int>(
      id > 0 && id < INT32_MAX
          ? id.value_or(0)
          : -1 - static_cast<std::int64_t>(std::hash<std::string>{}(number) % 1'000'000'007));
}

/// As in tracebacks, an import is its importer's.
StackId called(StackId caller, const Function& function, StackWriter& writer) {
  return function.file.starts_with("<frozen importlib") ? caller : writer.call(caller, function);
}

/// Makes the events of py-spy's trace into stays.
class TraceConverter {
 public:
  TraceConverter(int process, Nanos origin, int rate, StackWriter& writer)
      : process_(process), origin_(origin), interval_(Nanos(1s) / rate), writer_(writer) {}

  void take(const ChromeEvent& event) {
    if (event.kind != "B" && event.kind != "E") return;
    Thread& thread = threads_[event.thread];
    // Samples come at random, so a change is on average one interval old when it is seen.
    const Nanos time = origin_ + event.start - interval_;
    if (thread.stacks.size() > 1)
      writer_.stay(
          process_, thread.id,
          {thread.since, time, thread.stacks.back(), static_cast<float>(seconds(interval_))});
    thread.since = time;
    if (event.kind == "E") {
      if (!thread.stacks.empty()) thread.stacks.pop_back();
    } else if (thread.stacks.empty()) {
      thread.id = thread_in(event.name, process_);
      thread.stacks.push_back(0);
    } else {
      thread.stacks.push_back(
          called(thread.stacks.back(), {event.name, event.file, event.line}, writer_));
    }
  }

 private:
  struct Thread {
    int id = 0;
    Nanos since{};
    std::vector<StackId> stacks;  ///< For each frame.
  };

  int process_;
  Nanos origin_;
  Nanos interval_;
  StackWriter& writer_;
  std::map<std::string, Thread> threads_;
};

}  // namespace

void write_stays(const PySpyRun& run, StackWriter& writer) {
  TraceConverter converter(run.process, run.time.begin, run.rate, writer);
  read_chrome_trace(run.output, [&](const ChromeEvent& event) { converter.take(event); });
}

void write_running_times(const PySpyRun& run, StackWriter& writer) try {
  const auto json = parse_json(read_file(run.output, std::size_t{64} << 20U).value_or(""));
  std::vector<Function> frames;
  for (const auto& frame : json.at("shared").at("frames"))
    frames.push_back({frame.at("name"), frame.at("file"), frame.at("line")});
  std::map<std::vector<std::size_t>, int> counts;
  for (const auto& profile : json.at("profiles")) {
    for (const auto& sample : profile.at("samples"))
      ++counts[sample.get<std::vector<std::size_t>>()];
  }
  for (const auto& [path, count] : counts) {
    StackId stack = 0;
    for (std::size_t depth = 1; depth < path.size(); ++depth)
      stack = called(stack, frames.at(path[depth]), writer);
    writer.running(run.process, thread_in(frames.at(path.at(0)).name, run.process),
                   {run.time, stack, static_cast<double>(count) / run.rate});
  }
} catch (const std::exception& error) {
  throw Error(text("py-spy's samples cannot be read: {}", error.what()), "Upgrade py-spy");
}

}  // namespace joulemark::detail::inline stacks_folder

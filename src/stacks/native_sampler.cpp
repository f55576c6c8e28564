#include "stacks/native_sampler.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <map>
#include <thread>

#include "base/errors.h"
#include "base/text.h"
#include "textio/cells.h"

namespace joulemark::detail::inline stacks_folder {
namespace {

/// Each sample has a copy of the stack, which must be unwound, so more CPUs get fewer each.
int sampling_rate() {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  return std::clamp(1600 / std::max(CPU_COUNT(&allowed), 1), 50, 300) -
         1;  // Out of step with timers.
}

Pipe make_pipe() {
  Pipe pipe = open_pipe();
  if (!pipe.reader) throw SystemError(errno, "cannot make a pipe", "Raise the limit on open files");
  return pipe;
}

// Makes the output of `perf script` into stays. A blank line ends each sample:
//   8354/8354  43969.392322236:  cpu-clock/freq=199/:
//           11cc spin (/home/ada/a.out)
class ScriptConverter {
 public:
  ScriptConverter(int rate, StackWriter& writer, std::function<bool(int)> wanted)
      : interval_(Nanos(1s) / rate), writer_(writer), wanted_(std::move(wanted)) {}

  void take(std::string_view line) {
    if (!line.starts_with('\t')) return take_heading(line);
    line = trim(line);
    const std::size_t name = line.find(' ');
    const std::size_t file = std::min(line.find(" (/"), line.find(" (["));
    if (name >= file || file == std::string_view::npos || (name == 16 && line.starts_with("ffff")))
      return;  // The kernel's.
    const std::string_view symbol = line.substr(name + 1, file - name - 1);
    frames_.push_back({std::string(symbol.substr(0, symbol.find('@'))),
                       std::string(line.substr(file + 2, line.size() - file - 3))});
  }

  /// Returns how many samples there were.
  std::size_t finish() {
    take_heading("");
    for (const auto& [thread, last] : latest_)
      write(thread, last, last.waits ? now() : last.time + interval_ / 2);
    return count_;
  }

 private:
  using Thread = std::pair<int, int>;  ///< With its process first.

  struct Sighting {
    Nanos time{};
    bool waits = false;
    Nanos since{};
    StackId stack = 0;
  };

  void take_heading(std::string_view line) {
    if (sample_ && wanted_(thread_.first)) add(*sample_);
    sample_.reset();
    frames_.clear();
    Cells words;
    split_cells(line, ' ', words);
    const std::vector<std::string> ids =
        words.size() < 3 ? std::vector<std::string>() : split(words[0], '/');
    const auto time =
        ids.size() == 2 ? parse_number(words[1].substr(0, words[1].size() - 1)) : std::nullopt;
    if (!time) return;
    ++count_;
    thread_ = {static_cast<int>(parse_integer(ids[0]).value_or(0)),
               static_cast<int>(parse_integer(ids[1]).value_or(0))};
    sample_ = Sighting{nanos(Seconds(*time)), words[2].starts_with("context-switches")};
  }

  void add(Sighting sample) {
    std::ranges::reverse(frames_);
    for (const Function& frame : frames_) sample.stack = writer_.call(sample.stack, frame);
    sample.since = sample.waits ? sample.time : sample.time - interval_ / 2;
    Sighting& last = latest_[thread_];
    if (last.stack != 0) {
      // Without sightings of waits, a thread that was not seen for long was elsewhere.
      const bool adjoins = last.waits || sample.time - last.time < 3 * interval_;
      sample.since = last.waits ? std::max(sample.since, last.time)
                     : adjoins  ? (last.time + sample.time) / 2
                                : sample.since;
      if (adjoins && last.stack == sample.stack && sample.time - last.since < 1s) {
        sample.since = last.since;
      } else {
        write(thread_, last, adjoins ? sample.since : last.time + interval_ / 2);
      }
    }
    last = sample;
  }

  void write(Thread thread, const Sighting& sighting, Nanos end) {
    writer_.stay(thread.first, thread.second,
                 {sighting.since, end, sighting.stack, static_cast<float>(seconds(interval_) / 3)});
  }

  Nanos interval_;
  StackWriter& writer_;
  std::function<bool(int)> wanted_;
  Thread thread_;  ///< These three are of the sample that is being read.
  std::optional<Sighting> sample_;
  std::vector<Function> frames_;  ///< The innermost first.
  std::map<Thread, Sighting> latest_;
  std::size_t count_ = 0;
};

std::size_t convert(const File& script, ScriptConverter converter) {
  std::string pending;
  std::array<char, 65536> buffer{};
  for (ssize_t count = 0; (count = read(script.descriptor(), buffer.data(), buffer.size())) > 0;) {
    pending.append(buffer.data(), count);
    std::size_t start = 0;
    for (std::size_t end = 0; (end = pending.find('\n', start)) != std::string::npos;
         start = end + 1)
      converter.take(std::string_view(pending).substr(start, end - start));
    pending.erase(0, start);
  }
  return converter.finish();
}

}  // namespace

NativeSampler::NativeSampler(const Path& program, const std::string& target, bool sees_waits,
                             StackWriter& writer, std::function<bool(int)> wanted) {
  const int rate = sampling_rate();
  const std::vector<std::string> offline{"DEBUGINFOD_URLS="};
  const auto [raw_reader, raw_writer] = make_pipe();
  auto [text_reader, text_writer] = make_pipe();
  auto [order_reader, order_writer] = make_pipe();
  orders_ = std::move(order_writer);
  // Unwinding by DWARF needs no frame pointers, which most programs lack.
  recorder_ = std::make_unique<Tool>(
      command_line(program,
                   text("record --output - --no-bpf-event --no-buildid-cache --clockid boottime "
                        "--call-graph dwarf --user-callchains "
                        "--event cpu-clock/freq={}/ {} --inherit{}",
                        rate, target, sees_waits ? " --event context-switches/period=1/" : "")),
      offline, order_reader.descriptor(), raw_writer.descriptor());
  unwinder_ = std::make_unique<Tool>(
      command_line(program,
                   "script --input - --no-inline --ns --fields pid,tid,time,event,ip,sym,dso"),
      offline, raw_reader.descriptor(), text_writer.descriptor());
  samples_ = std::async(std::launch::async, convert, std::move(text_reader),
                        ScriptConverter(rate, writer, std::move(wanted)));
}

NativeSampler::~NativeSampler() { unwinder_.reset(); }

bool NativeSampler::await_start() {
  write_fully(orders_.descriptor(), "enable\n");
  for (const Nanos deadline = now() + 10s; now() < deadline && !recorder_->await_end(5ms);) {
    if (contains(recorder_->messages(), "ack\n")) return true;
  }
  return false;
}

std::string NativeSampler::finish() {
  const bool gave_up = recorder_->await_end();
  recorder_->interrupt();
  recorder_->await_end(10s);
  unwinder_->await_end(30s);
  unwinder_.reset();
  const std::string said = lower(recorder_->messages());
  if (samples_.get() > 0 || !gave_up || contains(said, "captured and wrote") ||
      contains(said, "no such process") || contains(said, "thread/cpu maps"))
    return "";
  if (contains(said, "perf_event_paranoid") || contains(said, "permi")) return "Permission denied";
  return std::string(trim(recorder_->messages().substr(0, recorder_->messages().find('\n', 10))));
}

}  // namespace joulemark::detail::inline stacks_folder

#include "format/stack_file.h"

#include <fcntl.h>
#include <array>
#include <charconv>
#include <cmath>
#include <fstream>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline format_folder {
namespace {

constexpr std::string_view first_line = "joulemark stacks 1";
constexpr std::size_t longest_name = 1000;

std::int64_t micros(Nanos time) { return time / 1us; }

std::string field(std::string_view words) {
  return printable(valid_utf8(cut_to(words, longest_name)));
}

class StackReader {
 public:
  /// False for a line that is malformed.
  bool take(std::string_view line) {
    const char kind = line.empty() ? ' ' : line.front();
    const std::size_t kind_number = std::string_view("fspecjgtbqr").find(kind);
    if (kind_number == std::string_view::npos) return kind >= 'a' && kind <= 'z';
    constexpr std::array<std::size_t, 11> counts{1, 2, 3, 3, 5, 3, 1, 6, 1, 2, 6};
    Numbers numbers{};
    line.remove_prefix(1);
    for (std::size_t index = 0; index < counts.at(kind_number); ++index) {
      if (!line.starts_with('\t')) return false;
      const auto [end, error] =
          std::from_chars(line.data() + 1, line.data() + line.size(), numbers.at(index));
      if (error != std::errc() || numbers.at(index) < -INT32_MAX ||
          numbers.at(index) > micros(latest_time) / 4)
        return false;
      line.remove_prefix(end - line.data());
    }
    const std::string words = line.empty() ? "" : valid_utf8(line.substr(1));
    if (kind == 'f' || kind == 's') return take_name(kind, numbers, words);
    const auto id = static_cast<int>(numbers[0]);
    if (kind == 'p') begin_process(id, numbers);
    const auto known = latest_.find(id);
    return known == latest_.end() ||
           take_event(kind, numbers, words, stacks.processes[known->second]);
  }

  Stacks stacks;

 private:
  using Numbers = std::array<std::int64_t, 6>;

  static Nanos time_of(std::int64_t microseconds) { return microseconds * 1us; }

  bool take_name(char kind, const Numbers& numbers, const std::string& words) {
    if (kind == 'f') {
      const std::size_t tab = std::min(words.find('\t'), words.size());
      functions_.push_back(
          stacks.tree.id_of({words.substr(0, tab), words.substr(std::min(tab + 1, words.size())),
                             static_cast<int>(numbers[0])}));
      return true;
    }
    if (!is_stack(numbers[0]) || numbers[1] < 0 || numbers[1] >= std::ssize(functions_))
      return false;
    ids_.push_back(stacks.tree.call(ids_[numbers[0]], functions_[numbers[1]]));
    return true;
  }

  [[nodiscard]] bool is_stack(std::int64_t number) const {
    return number >= 0 && number < std::ssize(ids_);
  }

  void begin_process(int id, const Numbers& numbers) {
    const auto known = latest_.find(id);
    if (known != latest_.end() && stacks.processes[known->second].threads[id].end == latest_time)
      return;
    latest_[id] = stacks.processes.size();
    stacks.processes.push_back(
        {.id = id,
         .depth = static_cast<int>(std::clamp<std::int64_t>(numbers[1], 0, 255)),
         .start = time_of(numbers[2])});
  }

  static bool take_queued(Nanos time, const std::string& words, SampledProcess& process) {
    const std::vector<std::string> fields = split(words, '\t');
    if (fields.size() % 4 != 1 || time < 0ns) return false;
    std::vector<QueuedWork>& all = process.queued[fields.front()];
    std::array<Nanos, 4> steps{};
    for (std::size_t index = 1; index < fields.size(); ++index) {
      const std::int64_t step = parse_integer(fields[index]).value_or(-1);
      if (step < 0 || step > micros(240h)) return false;
      steps.at((index - 1) % 4) = time_of(step);
      if (index % 4 != 0) continue;
      const Nanos from = time + steps[0];
      time = from + steps[1];
      const QueuedWork work{from, time, from + steps[2], from + steps[2] + steps[3]};
      const QueuedWork last = all.empty() ? QueuedWork() : all.back();
      // A process that has started another program may have left work in the queue.
      if (steps[1] > 0ns && steps[3] > 0ns && from >= last.launched_until &&
          work.ran_from >= last.ran_until)
        all.push_back(work);
    }
    return true;
  }

  bool take_event(char kind, const Numbers& numbers, const std::string& words,
                  SampledProcess& process) {
    const auto thread = [&]() -> SampledThread& {
      return process.threads[static_cast<int>(numbers[1])];
    };
    const Nanos start = time_of(numbers[2]);
    const Nanos end = start + time_of(numbers[3]);
    if (kind == 'p') process.name = words;
    if (kind == 'p' || kind == 'b') process.launches_block = kind == 'b';
    if (kind == 'q') return take_queued(time_of(numbers[1]), words, process);
    if (kind == 'g') process.gpus.insert(words);
    if (kind == 'e') thread().end = start;
    if (kind == 'j')
      process.joins.push_back({time_of(numbers[1]), time_of(numbers[1] + numbers[2])});
    if (kind != 'c' && kind != 't' && kind != 'r') return true;
    if (numbers[3] < 0 || numbers[4] < 0 || (kind != 'c' && !is_stack(numbers[4]))) return false;
    if (kind == 'c') thread().cpu_times.push_back({start, end, seconds(time_of(numbers[4]))});
    if (kind == 'r' && numbers[5] > 0)
      thread().running_times.push_back(
          {{start, end}, ids_[numbers[4]], seconds(time_of(numbers[5]))});
    if (kind == 't')
      thread().stays.push_back(
          {start, end, ids_[numbers[4]], static_cast<float>(seconds(time_of(numbers[5])))});
    return true;
  }

  std::vector<std::uint32_t> functions_;  ///< These two are by their numbers in the file.
  std::vector<StackId> ids_{0};
  std::map<int, std::size_t> latest_;  ///< The process that has each id.
};

}  // namespace

StackWriter::StackWriter() : pending_(text("{}\n", first_line)) {}

void StackWriter::open(const Path& run) {
  const std::lock_guard lock(mutex_);
  file_ = File(run / stack_file_name, O_WRONLY | O_CREAT | O_EXCL);
  if (!file_) failure_ = errno;
}

void StackWriter::add(const std::string& line) {
  const std::lock_guard lock(mutex_);
  pending_ += line;
}

void StackWriter::process(int process, int depth, Nanos time, std::string_view name) {
  add(text("p\t{}\t{}\t{}\t{}\n", process, depth, micros(time), field(name)));
}

void StackWriter::thread_end(int process, int thread, Nanos time) {
  add(text("e\t{}\t{}\t{}\n", process, thread, micros(time)));
}

void StackWriter::cpu_time(int process, int thread, const CpuTime& time) {
  add(text("c\t{}\t{}\t{}\t{}\t{}\n", process, thread, micros(time.start),
           micros(time.end) - micros(time.start), std::llround(time.seconds * 1e6)));
}

void StackWriter::join(int process, Nanos start, Nanos end) {
  add(text("j\t{}\t{}\t{}\n", process, micros(start), micros(end) - micros(start)));
}

void StackWriter::gpu(int process, std::string_view id) { add(text("g\t{}\t{}\n", process, id)); }

void StackWriter::launches_block(int process) { add(text("b\t{}\n", process)); }

void StackWriter::queued(int process, std::string_view gpu, const std::vector<QueuedWork>& all) {
  if (all.empty()) return;
  std::int64_t time = micros(all.front().launched_from);
  std::string line = text("q\t{}\t{}\t{}", process, time, gpu);
  for (const QueuedWork& work : all) {
    const std::int64_t from = micros(work.launched_from);
    line += text("\t{}\t{}\t{}\t{}", from - time, micros(work.launched_until) - from,
                 micros(work.ran_from) - from, micros(work.ran_until) - micros(work.ran_from));
    time = micros(work.launched_until);
  }
  add(line + "\n");
}

StackId StackWriter::call(StackId caller, const Function& function) {
  const std::lock_guard lock(mutex_);
  const std::size_t functions = tree_.functions.size();
  const std::size_t stacks = tree_.nodes.size();
  const StackId stack = tree_.call(caller, function);
  if (tree_.functions.size() > functions)
    pending_ += text("f\t{}\t{}\t{}\n", function.line, field(function.name), field(function.file));
  if (tree_.nodes.size() > stacks)
    pending_ += text("s\t{}\t{}\n", caller, tree_.nodes[stack].function);
  return stack;
}

void StackWriter::stay(int process, int thread, const Stay& stay) {
  if (stay.stack == 0 || micros(stay.end) <= micros(stay.start)) return;
  add(text("t\t{}\t{}\t{}\t{}\t{}\t{}\n", process, thread, micros(stay.start),
           micros(stay.end) - micros(stay.start), stay.stack, std::lround(stay.blur * 1e6)));
}

void StackWriter::running(int process, int thread, const RunningTime& time) {
  const Nanos start = time.watched.begin;
  add(text("r\t{}\t{}\t{}\t{}\t{}\t{}\n", process, thread, micros(start),
           micros(time.watched.end - start), time.stack, std::llround(time.seconds * 1e6)));
}

std::optional<std::string> StackWriter::flush() {
  const std::lock_guard lock(mutex_);
  const std::string lines = std::exchange(pending_, {});
  if (failure_ == 0) failure_ = write_fully(file_.descriptor(), lines);
  written_ += lines.size();
  if (failure_ != 0) return "their file could not be written: " + errno_text(failure_);
  if (written_ > most_bytes) return text("their file reached {} MiB", most_bytes >> 20U);
  return std::nullopt;
}

Stacks read_stack_file(const Path& run) {
  const Path path = run / stack_file_name;
  if (!path_exists(path)) return {};
  std::ifstream file(path);
  StackReader reader;
  std::array<char, 16 * longest_name> line{};
  std::size_t number = 0;
  // A last line without its end is what a killed writer leaves.
  while (file.getline(line.data(), line.size()) && !file.eof()) {
    if (++number == 1 ? line.data() != first_line : !reader.take(line.data())) break;
  }
  if (!file.eof()) {
    reader.stacks.warnings.push_back(
        {"functions-incomplete",
         text("{} cannot be read from line {} on, so functions lack what follows.",
              in_quotes(path.native()), number)});
  }
  return std::move(reader.stacks);
}

}  // namespace joulemark::detail::inline format_folder

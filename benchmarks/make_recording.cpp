// make_recording FOLDER HOURS MARKS [NODES]: a recording of nodes of 8 GPUs that train, as `run`
// would write it. Each step has a wait, a forward and a backward pass of random lengths. Prints
// their true joules. With no MARKS, the steps take half a second and are not marked.

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstring>
#include <random>

#include "base/text.h"
#include "format/folder.h"
#include "format/log_writer.h"
#include "mark/layout.h"

namespace joulemark::detail {
namespace {

constexpr std::uint32_t gpus = 8;
constexpr std::array<std::pair<std::string_view, double>, 3> phases{
    {{"wait", 90}, {"forward", 300}, {"backward", 380}}};

class MarkFile {
 public:
  explicit MarkFile(const Path& path) : file_(path, O_WRONLY | O_CREAT) {}
  ~MarkFile() { flush(); }
  MarkFile(const MarkFile&) = delete;
  MarkFile& operator=(const MarkFile&) = delete;

  void define(std::string_view name) {
    add(mark::Kind::name, name, name.size());
    std::memcpy(&records_.emplace_back(), name.data(), name.size());
  }

  void add(mark::Kind kind, std::string_view name, std::uint64_t value) {
    if (records_.size() + 1 == mark::largest_chunk / sizeof(mark::Record)) flush();
    records_.push_back({value, mark::key_of(name) << 8U | static_cast<std::uint8_t>(kind)});
  }

 private:
  void flush() {
    const std::size_t size = records_.size() * sizeof(mark::Record);
    const mark::ChunkHeader header{mark::chunk_magic,
                                   static_cast<std::uint32_t>(size + sizeof header), 1, 1};
    write_fully(file_.descriptor(), {reinterpret_cast<const char*>(&header), sizeof header});
    write_fully(file_.descriptor(), {reinterpret_cast<const char*>(records_.data()), size});
    records_.clear();
  }

  File file_;
  std::vector<mark::Record> records_;
};

using PhaseJoules = std::array<double, phases.size()>;

/// The nodes' clocks differ by up to a minute.
Header eight_gpus(int node, int nodes) {
  Header header{.host = text("node{}", node),
                .boot = text("boot{}", node),
                .rank = node,
                .begin = 1s,
                .wall_begin = 1'800'000'000s + node % 7 * 10s,
                .interval = 20ms,
                .ranks = nodes,
                .scopes = {"job"}};
  for (std::uint32_t gpu = 0; gpu < gpus; ++gpu) {
    header.devices.push_back({.id = text("gpu:{}", gpu)});
    header.channels.push_back({.scale = 1e-3, .period = 100ms, .device = gpu});
    header.channels.push_back({.quantity = Quantity::power,
                               .scale = 1e-3,
                               .period = 100ms,
                               .averaging = 100ms,
                               .device = gpu});
  }
  for (std::uint32_t gpu = 0; gpu < gpus; ++gpu) {
    for (const Quantity quantity : {Quantity::job_time, Quantity::all_time})
      header.channels.push_back({.quantity = quantity, .scale = 1e-6, .device = gpu});
  }
  return header;
}

/// The job alone keeps each GPU busy.
void add_activity(const Header& header, Nanos time, std::vector<Sample>& batch) {
  for (std::uint32_t channel = 2 * gpus; channel < header.channels.size(); ++channel)
    batch.push_back({time, channel, Outcome::ok, time / 1us});
}

void make(const Path& run, const Header& header, Nanos length, double mark_count,
          PhaseJoules& truth) {
  mkdir((run / mark::folder_name).c_str(), 0777);
  MarkFile marks(run / mark::folder_name / "1-1");
  for (const auto& phase : phases) marks.define(phase.first);
  LogWriter log(run / log_name, header);

  std::mt19937 random(1 + header.rank.value_or(0));
  const Seconds phase_length = mark_count > 0 ? Seconds(length) * 2 / mark_count : Seconds(0.17);
  std::uniform_real_distribution lengths(0.2, 1.8);
  std::array<std::int64_t, 2 * gpus> values{};
  std::vector<Sample> batch;
  double millijoules = 0;
  Nanos time = header.begin;
  Nanos poll = time;
  Nanos update = time;
  for (std::size_t index = 0; time < header.begin + length; index = (index + 1) % phases.size()) {
    const auto [name, watts] = phases.at(index);
    const Nanos end = time + nanos(phase_length * lengths(random));
    if (mark_count > 0) {
      marks.add(mark::Kind::begin, name, time.count());
      marks.add(mark::Kind::end, name, end.count());
    }
    while (std::min(poll, update) < end) {
      if (update <= poll) {
        for (std::size_t gpu = 0; gpu < gpus; ++gpu) {
          const auto count = std::llround(millijoules + 1e3 * watts * seconds(update - time) +
                                          200 * lengths(random));
          values.at(2 * gpu + 1) = 10 * (count - std::exchange(values.at(2 * gpu), count));
        }
        update += 100ms;
        continue;
      }
      for (std::uint32_t channel = 0; channel < values.size(); ++channel)
        batch.push_back({poll, channel, Outcome::ok, values.at(channel)});
      if ((poll - header.begin) % (10 * 19'660us) == 0ns) add_activity(header, poll, batch);
      if (batch.size() >= 38 * values.size()) log.samples(std::exchange(batch, {}));
      poll += 19'660us;
    }
    millijoules += 1e3 * watts * seconds(end - time);
    truth.at(index) += gpus * watts * seconds(end - time);
    time = end;
  }
  log.samples(batch);
  log.end({poll - 19'660us});
  log.close();
}

void make_all(const Path& path, Nanos length, double mark_count, int nodes) {
  RecordingFolder folder(path, "");
  PhaseJoules truth{};
  for (int node = 0; node < nodes; ++node)
    make(folder.add_run(), eight_gpus(node, nodes), length, mark_count, truth);
  for (std::size_t i = 0; i < phases.size(); ++i)
    std::puts(text("{} {}", phases.at(i).first, truth.at(i)).c_str());
}

}  // namespace
}  // namespace joulemark::detail

int main(int count, char** words) try {
  namespace detail = joulemark::detail;
  if (count != 4 && count != 5) return 2;
  detail::make_all(words[1], detail::nanos(joulemark::Seconds(3600 * std::stod(words[2]))),
                   std::stod(words[3]), count == 5 ? std::stoi(words[4]) : 1);
  return 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}

#include <malloc.h>

#include <random>

#include "format/folder.h"
#include "format/log_writer.h"
#include "format/sample_codec.h"
#include "support.h"

namespace joulemark::detail {
namespace {

constexpr std::string_view log_path = "run-0/samples";

/// Two seconds at 100 W, in about twenty frames.
std::string small_log(const TestFolder& folder) {
  folder.write("manifest.json", R"({"format": "joulemark", "version": 1, "job": ""})");
  Rig rig;
  rig.header.interval = 100ms;
  rig.add(rapl_counter(0), [](double t) { return 100e6 * t; });
  rig.add(gpu_power(), [](double t) { return t > 1 && t < 1.15 ? NAN : 100e3; });
  LogWriter writer(folder.path() / "whole", rig.header);
  rig.run(2s, writer);
  rig.finish(writer);
  return read_file(folder.path() / "whole", 1U << 20U).value_or("");
}

TEST(Log, CutAtAnyByteItOpensToItsValidPrefix) {
  const TestFolder folder;
  const std::string whole = small_log(folder);
  double seconds_before = 0;
  for (std::size_t size = 0; size <= whole.size(); ++size) {
    folder.write(log_path, whole.substr(0, size));
    const Report report = load(folder.path());
    ASSERT_EQ(report.complete, size == whole.size()) << size;
    ASSERT_GE(report.seconds.count(), std::exchange(seconds_before, report.seconds.count()));
    if (report.seconds > 0s) {
      ASSERT_NEAR(joules_of(report), 100 * report.seconds.count(), 1e-6) << size;
    } else {
      ASSERT_FALSE(report.joules) << size;
    }
  }
  EXPECT_EQ(seconds_before, 2);
}

TEST(Log, AChangedByteIsNoticedAndNeverChangesThePower) {
  const TestFolder folder;
  const std::string whole = small_log(folder);
  for (std::size_t at = log_magic.size(); at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] = static_cast<char>(damaged[at] ^ (1U << (at % 8)));
    folder.write(log_path, damaged);
    const Report report = load(folder.path());
    ASSERT_TRUE(warns(report, "recording-damaged")) << at;
    ASSERT_NEAR(report.joules.value_or(Joules{}).value, 100 * report.seconds.count(), 1e-6) << at;
  }
}

TEST(Log, NonsenseBehindAValidChecksumIsDroppedOrRejected) {
  const TestFolder folder;
  const std::string whole = small_log(folder);
  std::mt19937 random(2);
  for (int trial = 0; trial < 300; ++trial) {
    std::string payload(random() % 40, '\0');
    for (char& byte : payload) byte = static_cast<char>(random() % (trial % 2 == 0 ? 256 : 16));
    std::string log = whole;
    append_frame(log, static_cast<FrameKind>(1 + trial % 6), payload);
    folder.write(log_path, log);
    EXPECT_NEAR(joules_of(load(folder.path())), 200, 1e-6);
  }
}

TEST(Log, ANewerVersionIsRefused) {
  const TestFolder folder;
  std::string log = small_log(folder);
  log[7] = format_version + 1;
  folder.write(log_path, log);
  EXPECT_THROW(load(folder.path()), Error);
}

TEST(SampleCodec, AnySamplesSurvive) {
  std::mt19937_64 random(3);
  std::vector<Sample> samples(5000);
  for (Sample& sample : samples) {
    sample.time = Nanos((random() >> (random() % 60)) % latest_time.count());
    sample.channel = static_cast<std::uint32_t>(random() % 300);
    sample.outcome = static_cast<Outcome>(random() % 3);
    if (sample.outcome == Outcome::ok)
      sample.value = static_cast<std::int64_t>(random()) / (1L << (random() % 63));
  }
  std::vector<Sample> decoded;
  ASSERT_TRUE(decode_samples(encode_samples(samples), 300, decoded));
  EXPECT_EQ(decoded, samples);
  EXPECT_FALSE(decode_samples(encode_samples(samples), 299, decoded));
}

std::size_t heap_in_use() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

/// Passes events on in batches, as the recorder does, and notes the heap's peak.
class HeapWatch final : public Sink {
 public:
  explicit HeapWatch(Sink& next) : next_(next) {}

  void samples(std::span<const Sample> batch) override {
    held_.insert(held_.end(), batch.begin(), batch.end());
    if (held_.size() >= 1000) pass_on();
  }
  void end(const Ending& ending) override {
    pass_on();
    next_.end(ending);
  }
  void close() override {
    pass_on();
    next_.close();
  }

  std::size_t growth = 0;

 private:
  void pass_on() {
    next_.samples(held_);
    held_.clear();
    growth = std::max(growth, std::max(heap_in_use(), start_) - start_);
  }

  Sink& next_;
  std::vector<Sample> held_;
  std::size_t start_ = heap_in_use();
};

TEST(Memory, StaysFlatOverThirtyDaysOfRecordingAndAnalysis) {
  if (heap_in_use() == 0) GTEST_SKIP() << "a sanitizer has replaced the allocator";
  const TestFolder folder;
  Rig rig;
  rig.header.interval = 5s;
  // The counter freezes for good after a day, which must not make power readings pile up.
  rig.add(gpu_counter(), [](double t) { return 300e3 * std::min(t, 86'400.0); });
  rig.add(gpu_power(), [](double /*t*/) { return 300e3; });
  LogWriter writer(folder.path() / log_name, rig.header);
  HeapWatch recording(writer);
  rig.run(30 * 24h, recording);
  rig.finish(recording);
  EXPECT_LT(recording.growth, 500'000);

  const auto run = open_folder(folder.path()).runs.at(0);
  Tally tally(run->header());
  HeapWatch analysis(tally);
  run->read_events(analysis);
  EXPECT_LT(analysis.growth, 500'000);
  EXPECT_NEAR(joules_of(analyze({{run, tally.result()}}).report), 300.0 * 30 * 86'400, 100);
}

}  // namespace
}  // namespace joulemark::detail

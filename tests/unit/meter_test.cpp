#include "joulemark/meter.h"

#include <atomic>
#include <csignal>
#include <thread>

#include "base/text.h"
#include "joulemark/mark.h"
#include "support.h"

namespace joulemark::detail {
namespace {

class Meters : public testing::Test {
 protected:
  Meters() {
    setenv("FAKE_NVML",
           "name=Fake,uuid=GPU-1,watts=300,period=0.02,window=0.02,architecture=5,counter_gain=1",
           1);
    unsetenv("CUDA_VISIBLE_DEVICES");
  }

  TestFolder folder;
  MeterOptions options{.devices = "gpu", .sensors = "nvml"};
};

std::string signal_line(const Path& task, std::string_view key) {
  for (const std::string& line : split(read_word(task / "status"), '\n')) {
    if (line.starts_with(key)) return line;
  }
  return "";
}

TEST_F(Meters, StartsFromAnyThreadAndLeavesSignalsAlone) {
  std::thread([] {}).join();  // With its first thread, the C library takes a signal of its own.
  const std::string handled = signal_line("/proc/self", "SigCgt");
  Meter meter(options);
  std::thread([&] { meter.start(); }).join();
  std::this_thread::sleep_for(300ms);
  EXPECT_EQ(signal_line("/proc/self", "SigCgt"), handled);
  int own_threads = 0;
  for (const Path& task : list_folder("/proc/self/task")) {
    if (read_word(task / "comm") != "joulemark") continue;
    ++own_threads;
    EXPECT_TRUE(signal_line(task, "SigBlk").ends_with("feff")) << "all but KILL are blocked";
  }
  EXPECT_GE(own_threads, 2);
  std::thread([&] { meter.stop(); }).join();
  const Report report = meter.report();
  EXPECT_NEAR(joules_of(report) / report.seconds.count(), 300, 30);
}

TEST_F(Meters, APauseIsNotCountedAndTheRecordingAgrees) {
  options.output = folder.path() / "out";
  options.labels = {{"key", "value"}};
  Meter meter(options);
  const Nanos before = now();
  for (int round = 0; round < 2; ++round) {
    meter.start();
    std::this_thread::sleep_for(300ms);
    EXPECT_TRUE(meter.report().complete);
    meter.stop();
    std::this_thread::sleep_for(300ms);
  }
  const Report report = meter.report();
  EXPECT_EQ(report.runs.size(), 2);
  EXPECT_LT(report.seconds, now() - before - 590ms);
  EXPECT_EQ(to_json(load(options.output)), to_json(report));
}

std::map<std::string, std::uint64_t> counts_of(const Report& report) {
  std::map<std::string, std::uint64_t> counts;
  for (const RegionReport& region : report.regions) counts[region.path] = region.count;
  return counts;
}

TEST_F(Meters, ManyThreadsMarkMeasureAndReportAtOnce) {
  options.window_log = folder.path() / "windows.csv";
  Meter meter(options);
  meter.start();
  std::atomic<double> shared;
  std::vector<std::thread> threads;
  for (int thread = 0; thread < 6; ++thread) {
    threads.emplace_back([&] {
      for (int round = 0; round < 5; ++round) {
        meter.begin("window");
        for (int i = 0; i < 500; ++i) Region("inner").add_work("items", 2);
        std::this_thread::sleep_for(150ms);
        const Window window = meter.end("window");
        EXPECT_NEAR(
            window.result().whole_joules.value_or(Joules{}).value / window.seconds().count(), 300,
            45);
        shared += window.joules().value_or(Joules{}).value;
        EXPECT_TRUE(meter.power().at("gpu:0"));
      }
      EXPECT_FALSE(meter.report().regions.empty());
    });
  }
  for (std::thread& thread : threads) thread.join();
  meter.stop();
  const Report report = meter.report();
  const std::map<std::string, std::uint64_t> expected{{"window", 30}, {"window/inner", 15'000}};
  EXPECT_EQ(counts_of(report), expected);
  EXPECT_EQ(report.regions.at(1).work.at("items"), 30'000);
  EXPECT_NEAR(shared / report.regions.at(0).joules.value_or(Joules{}).value, 1, 0.1);
  EXPECT_EQ(split(read_word(options.window_log), '\n').size(), 31);
}

TEST_F(Meters, StoppingWhileOthersMarkAndReadIsSafe) {
  Meter meter(options);
  std::atomic<bool> done = false;
  std::thread marker([&] {
    for (; !done; std::this_thread::sleep_for(100us)) {
      joulemark_begin("loop");
      joulemark_end("loop");
    }
  });
  for (int round = 0; round < 10; ++round) {
    meter.start();
    const Window window = meter.measure("nap", [] { std::this_thread::sleep_for(30ms); });
    std::thread reader([&] { EXPECT_GT(window.joules(), Joules{}); });
    meter.stop();
    reader.join();
  }
  done = true;
  marker.join();
  EXPECT_EQ(counts_of(meter.report()).at("nap"), 10);
}

TEST_F(Meters, AWindowEndsWhenItsWorkThrowsAndOutlivesItsMeter) {
  std::optional<Window> kept;
  {
    Meter meter(options);
    meter.start();
    EXPECT_THROW(meter.measure("fails", [] { throw std::runtime_error("no"); }),
                 std::runtime_error);
    meter.begin("dropped");
    meter.cancel("dropped");
    kept = meter.measure("kept", [] { std::this_thread::sleep_for(200ms); });
    const Report report = meter.report();
    EXPECT_EQ(counts_of(report), (std::map<std::string, std::uint64_t>{{"fails", 1}, {"kept", 1}}));
    EXPECT_FALSE(warns(report, "region-open"));
    EXPECT_GT(timeline(report).at("gpu:0").size(), 3);
  }
  EXPECT_NEAR(kept->joules().value_or(Joules{}).value / kept->seconds().count(), 300, 30);
}

TEST_F(Meters, MisuseSaysWhatToDo) {
  EXPECT_THROW(Meter({.devices = "tpu"}), Error);
  EXPECT_THROW(Meter({.interval = Seconds(-1)}), Error);
  EXPECT_THROW(Meter({.devices = "gpu:9"}).start(), Error);
  try {
    std::ignore = Meter().report();
    FAIL() << "there was nothing to report";
  } catch (const Error& error) {
    EXPECT_EQ(error.remedy(), "Call start() first");
  }
}

}  // namespace
}  // namespace joulemark::detail

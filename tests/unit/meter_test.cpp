#include "joulemark/meter.h"

#include <csignal>
#include <thread>

#include "base/text.h"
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

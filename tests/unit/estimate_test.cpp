#include "base/text.h"
#include "devices/cgroup.h"
#include "devices/selection.h"
#include "support.h"

namespace joulemark::detail {
namespace {

/// A bare-metal machine with eight CPUs and a terabyte, and no readable sensor.
class Estimates : public testing::Test {
 protected:
  Estimates() {
    std::string stat = "cpu  0 0 0 0 0 0 0 0\n";
    for (int cpu = 0; cpu < 8; ++cpu) stat += text("cpu{} 100 20 3 9000 400 0 0 5000\n", cpu);
    root.write("proc/stat", stat);
    root.write("proc/meminfo", "MemTotal: 1073741824 kB\nMemAvailable: 1073740800 kB\n");
    root.write("proc/cpuinfo", "model name\t: Test CPU\nbogomips\t: 4000\n");
    root.write("proc/self/cgroup", "0::/job/step\n");
  }

  Device device(const std::string& id) {
    const System system{root.path() / "sys", root.path() / "proc"};
    return select(discover(system, {}, false), {.devices = {id}}).devices.at(0);
  }

  PowerModel model(const std::string& id) { return device(id).info.model.value_or(PowerModel{}); }

  /// A zone whose counter cannot be read.
  void add_socket(int socket, std::int64_t rated_microwatts) {
    const Path zone = text("sys/class/powercap/intel-rapl:{}", socket);
    root.write(zone / "name", text("package-{}", socket));
    root.write(zone / "constraint_0_max_power_uw", std::to_string(rated_microwatts));
  }

  TestFolder root;
};

/// Of the test's CPU, whose cores have one thread each.
constexpr double core_watts = 3.6 * 2;

TEST_F(Estimates, AnUnratedCpuGoesByItsCoresAndClock) {
  EXPECT_DOUBLE_EQ(model("cpu:0").full.value, 8 * core_watts);
  EXPECT_EQ(device("cpu:0").info.name, "Test CPU");
  root.write("proc/cpuinfo",
             "model name\t: Xeon CPU @ 3.00GHz\nsiblings\t: 8\ncpu cores\t: 4\ncpu MHz\t: 800\n");
  EXPECT_DOUBLE_EQ(model("cpu:0").full.value, 4 * 3.6 * 3);
}

TEST_F(Estimates, AGuestsCpusAreThreadsAndItsFamilyTellsTheGeneration) {
  const std::string guest =
      "vendor_id\t: AuthenticAMD\nmodel name\t: AMD EPYC\nmodel\t: 1\nsiblings\t: 8\n"
      "cpu cores\t: 8\nbogomips\t: 5000\nflags\t: fpu hypervisor\ncpu family\t: ";
  root.write("proc/cpuinfo", guest + "23\n");
  EXPECT_DOUBLE_EQ(model("cpu:0").full.value, 4 * 2.0 * 2.5);
  root.write("proc/cpuinfo", guest + "25\n");
  EXPECT_DOUBLE_EQ(model("cpu:0").full.value, 4 * 1.6 * 2.5);
}

TEST_F(Estimates, AFewCpusDoNotKeepATerabyteBusy) {
  EXPECT_NEAR((model("ram:0").full - model("ram:0").idle).value, 64 * 0.74, 1e-9);
}

TEST_F(Estimates, WaitingAndStolenTimeAreNotBusy) {
  EXPECT_EQ(device("cpu:0").sensors.at(0).read().value, 8 * 123);
}

TEST_F(Estimates, BareMetalGoesByItsRatedPowerAndAGuestDoesNot) {
  add_socket(0, 200'000'000);
  EXPECT_DOUBLE_EQ(model("cpu:0").idle.value, 24);
  EXPECT_DOUBLE_EQ(model("cpu:0").full.value, 200);
  root.write("proc/cpuinfo", "bogomips\t: 4000\nflags\t: fpu hypervisor\n");
  EXPECT_DOUBLE_EQ(model("cpu:0").full.value, 4 * core_watts);
}

TEST_F(Estimates, EachSocketCountsTheCpusThatTheJobMayUse) {
  for (int cpu = 0; cpu < 8; ++cpu) {
    add_socket(cpu / 4, 200'000'000);
    root.write(text("sys/devices/system/cpu/cpu{}/topology/physical_package_id", cpu),
               std::to_string(cpu / 4));
  }
  root.write("proc/self/status", "Name:\tx\nCpus_allowed_list:\t0-3,6\nOther:\t1\n");
  EXPECT_DOUBLE_EQ(model("cpu:0").full.value, 200);
  EXPECT_DOUBLE_EQ(model("cpu:1").full.value, 50);
}

TEST_F(Estimates, ACpuQuotaLimitsBothTheModelAndTheUsage) {
  root.write("sys/fs/cgroup/job/cpu.max", "150000 100000\n");
  root.write("sys/fs/cgroup/job/cpu.stat", "usage_usec 3000000\n");
  root.write("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  EXPECT_DOUBLE_EQ(model("cpu:0").full.value, 1.5 * core_watts);
  const Sensor busy = device("cpu:0").sensors.at(0);
  EXPECT_DOUBLE_EQ(static_cast<double>(busy.read().value) * busy.channel.scale, 2);
}

TEST_F(Estimates, AContainerIsNotChargedForTheHostsMemory) {
  EXPECT_DOUBLE_EQ(model("ram:0").idle.value, 1024 * 0.175);
  root.write("sys/fs/cgroup/job/memory.max", std::to_string(100LL << 30U));
  root.write("sys/fs/cgroup/job/memory.current", "5000");
  root.write("sys/fs/cgroup/job/memory.stat", "anon 1\ninactive_file 2000\n");
  root.write("sys/fs/cgroup/job/step/memory.max", "max");
  EXPECT_DOUBLE_EQ(model("ram:0").idle.value, 17.5);
  EXPECT_EQ(device("ram:0").sensors.at(0).read().value, 3000);
}

TEST_F(Estimates, TheOlderCgroupsAreHonoredToo) {
  root.write("proc/self/cgroup", "4:memory:/job\n3:cpu,cpuacct:/job\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  root.write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", std::to_string(10LL << 30U));
  root.write("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "200000");
  root.write("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000");
  EXPECT_DOUBLE_EQ(model("ram:0").idle.value, 1.75);
  EXPECT_DOUBLE_EQ(model("cpu:0").full.value, 2 * core_watts);
}

/// The folder that is taken for the job's, where each level of a path counts CPU time.
std::string own_cgroup_within(const Path& membership, bool unified) {
  TestFolder root;
  root.write("proc/self/cgroup",
             text("{}:/{}", unified ? "0:" : "3:cpu,cpuacct", membership.native()));
  Path group = unified ? "sys/fs/cgroup" : "sys/fs/cgroup/cpuacct";
  for (const Path& step : membership) {
    group /= step;
    root.write(group / (unified ? "cgroup.type" : "cpuacct.usage"), "1");
    root.write(group / "cpu.stat", "usage_usec 1\n");
  }
  const auto found = own_cgroup({root.path() / "sys", root.path() / "proc"});
  return found ? found->folder.filename() : "";
}

TEST(OwnCgroup, IsTheWholeJobInEachOfSlurmsLayouts) {
  EXPECT_EQ(own_cgroup_within("slurm/uid_5/job_7/step_0/task_0", false), "job_7");
  EXPECT_EQ(own_cgroup_within("system.slice/slurmstepd.scope/job_7/step_0/user", true), "job_7");
  EXPECT_EQ(own_cgroup_within("system.slice/n1_slurmstepd.scope/s5K1/step_0/user", true), "s5K1");
  EXPECT_EQ(own_cgroup_within("user.slice/run-1.scope", true), "run-1.scope");
  EXPECT_EQ(own_cgroup_within("system.slice/slurmd.service", false), "");
}

}  // namespace
}  // namespace joulemark::detail

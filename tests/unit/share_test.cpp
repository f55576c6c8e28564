#include <random>

#include "analysis/share_split.h"
#include "support.h"

namespace joulemark::detail {
namespace {

struct Second {
  double watts;
  double job;  ///< The parts of the second for which the job, and anybody, kept the device busy.
  double all;
};

ShareTotals split(const std::vector<Second>& seconds) {
  ShareSplit split({.devices = {{.id = "cpu:0"}}}, 0, Basis::counter, 0ns, 0ns);
  Nanos time = 1s;
  Second sum{};
  const auto read = [&] {
    split.add({.quantity = Quantity::job_time, .scale = 1e-9},
              {time, 0, Outcome::ok, std::llround(sum.job * 1e9)});
    split.add({.quantity = Quantity::all_time, .scale = 1e-9},
              {time, 1, Outcome::ok, std::llround(sum.all * 1e9)});
  };
  read();
  for (const Second& second : seconds) {
    split.add(Segments{{.start = time, .end = time + 1s, .joules = {second.watts}}}, latest_time);
    time += 1s;
    sum = {0, sum.job + second.job, sum.all + second.all};
    read();
  }
  return split.finish(time);
}

TEST(Shares, FollowThePowerOfTheMomentAndNotOnlyTheTime) {
  const ShareTotals totals = split({{300, 1, 1}, {100, 0, 1}, {40, 0, 0}});
  EXPECT_NEAR(totals.job.value, 300, 1e-6);
  EXPECT_NEAR(totals.busy.value, 400, 1e-6);
  EXPECT_NEAR(totals.idle.value, 40, 1e-6);
}

TEST(Shares, AddUpInEveryIntervalEvenIfTheJobSeemsBusierThanTheMachine) {
  std::mt19937 random(1);
  std::uniform_real_distribution part(0.0, 1.2);
  for (int round = 0; round < 500; ++round) {
    const Second second{1 + 200 * part(random), part(random), part(random)};
    const ShareTotals totals = split({second});
    EXPECT_NEAR((totals.busy + totals.idle).value, second.watts, 1e-6);
    EXPECT_LE(totals.job.value, totals.busy.value + 1e-6);
    EXPECT_GE(totals.idle.value, 0);
  }
}

TEST(Shares, OfRanksAddUpToThatOfTheirJob) {
  const Joules ranks = split({{100, 0.1, 0.7}}).job + split({{100, 0.4, 0.7}}).job;
  EXPECT_NEAR(ranks.value, split({{100, 0.5, 0.7}}).job.value, 1e-6);
}

}  // namespace
}  // namespace joulemark::detail

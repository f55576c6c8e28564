#include <gtest/gtest.h>

#include "joulemark/error.h"
#include "pipeline_tuning/cues.h"
#include "pipeline_tuning/governor.h"
#include "pipeline_tuning/placement.h"
#include "pipeline_tuning/probes.h"

namespace joulemark::detail {
namespace {

/// Two replicas of two stages and four microbatches, which take 1.5 s at the highest clocks.
class GovernedJob : public testing::Test {
 protected:
  using State = Governor::State;

  /// The second replica is that many times as slow, and begins that late.
  void run(int rounds, Nanos length, double scale = 1, Nanos start = {}) {
    for (int round = 0; round < rounds; ++round)
      governor.observe({{{{0ns, {1, 1, 1, 1}}, {start, std::vector(4, scale)}}, length}});
  }

  [[nodiscard]] Nanos deadline(std::size_t replica) const {
    return governor.requests()[replica].value_or(PlanRequest{}).deadline;
  }

  void SetUp() override {
    run(3, 1500ms, 1.02, 20ms);
    governor.hold();
  }

  Governor governor{OperationGraph(one_forward_one_backward(2, 4), 2),
                    {100ms, 200ms, 100ms, 200ms}};
};

TEST_F(GovernedJob, NoiseChangesNothing) {
  EXPECT_EQ(governor.requests()[0], governor.requests()[1]);
  EXPECT_EQ(deadline(0), 1500ms);
  run(10, 1540ms);
  run(2, 3s);
  run(10, 1500ms);
  EXPECT_EQ(governor.state(), State::holding);
}

TEST_F(GovernedJob, OthersTakeTheTimeOfASlowReplicaUntilItRecovers) {
  run(5, 1800ms, 1.2);
  ASSERT_EQ(governor.state(), State::baseline);
  run(3, 1800ms, 1.2);
  EXPECT_EQ(deadline(0), 1800ms);
  EXPECT_EQ(deadline(1), 1800ms);
  governor.hold();
  run(20, 1800ms, 1.2);
  ASSERT_EQ(governor.state(), State::holding);
  run(3, 1800ms);
  ASSERT_EQ(governor.state(), State::baseline);
  run(3, 1500ms);
  EXPECT_EQ(deadline(0), 1500ms);
}

TEST_F(GovernedJob, AToldStragglerIsNotSlowedOrCountedTwice) {
  governor.tell({1.2, 1});
  EXPECT_EQ(deadline(0), 1800ms);
  EXPECT_FALSE(governor.requests()[1]);
  governor.hold();
  run(300, 1800ms, 1.2);
  ASSERT_EQ(governor.state(), State::baseline);
  run(3, 1800ms, 1.2);
  EXPECT_EQ(deadline(0), 1800ms);
  governor.tell({});
  EXPECT_EQ(governor.state(), State::baseline);
}

TEST_F(GovernedJob, ASlowPlanRestsEverLonger) {
  std::vector<int> rests;
  for (int attempt = 0; attempt < 3; ++attempt) {
    run(5, 1650ms);
    int& rounds = rests.emplace_back();
    for (; governor.state() == State::baseline; ++rounds) run(1, 1500ms);
    governor.hold();
  }
  EXPECT_EQ(rests, (std::vector{3, 34, 130}));
}

TEST(Cues, OperationsTooShortForAChangeShareTheirHighestClock) {
  const auto cues = cues_for(
      {{900, 10ms}, {1200, 10ms}, {1000, 25ms, 5ms}, {800, 50ms}, {800, 50ms}}, 1400, 20ms);
  std::vector<std::tuple<int, int, Nanos>> found;
  for (const Cue& cue : cues) found.emplace_back(cue.megahertz, cue.next_megahertz, cue.until_next);
  EXPECT_EQ(found, (decltype(found){{1200, 800, 30ms},
                                    {1200, 800, 20ms},
                                    {1200, 800, 10ms},
                                    {800, 1400, 80ms},
                                    {800, 1400, 30ms}}));
}

TEST(Placement, TensorParallelRanksAreOneGpuOfTheSchedule) {
  const Schedule orders = gpipe(2, 3);
  const Placement placement({{7, orders[1]},
                             {7, orders[1]},
                             {7, orders[0]},
                             {7, orders[0]},
                             {2, orders[0]},
                             {2, orders[1]}});
  EXPECT_EQ(placement.schedule, orders);
  EXPECT_EQ(placement.gpu_of_rank, (std::vector<std::size_t>{1, 1, 0, 0, 0, 1}));
  EXPECT_EQ(placement.replica_of_rank, (std::vector<std::size_t>{1, 1, 1, 1, 0, 0}));
  EXPECT_THROW(Placement({{0, orders[0]}, {1, orders[1]}}), Error);
  EXPECT_THROW(Placement({{0, orders[0]}, {0, orders[1]}, {0, gpipe(2, 4)[1]}}), Error);
}

TEST(Probes, BlurredPartsAreBroughtToTheMeasuredTotal) {
  // A forward at 300 W, a backward at 500 W and a wait at 100 W, with one backward that stalled.
  const std::vector<ClockProbe> probes{
      {1200, {{0, {{1s}, {280}}}, {1, {{1s, 1s, 4s}, {2760}}}}, 8s, {3400}},
      {600, {{0, {{2s}, {560}}}, {1, {{2s}, {920}}}}, 5s, {1100}}};
  const PipelineProfile profile =
      job_profile({rank_profile(probes, {100})}, 1, {1200, 800, 600}, {100});
  EXPECT_NEAR(profile[0][0][0].joules.value, 300, 1e-6);
  EXPECT_NEAR(profile[0][1][0].joules.value, 500, 1e-6);
  EXPECT_EQ(profile[0][1][1].time, 1500ms);
  EXPECT_NEAR(profile[0][1][2].joules.value, 600, 1e-6);
  EXPECT_THROW(rank_profile(probes, {450}), Error);
}

}  // namespace
}  // namespace joulemark::detail

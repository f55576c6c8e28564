#include "load/load.h"
#include "serving/request_book.h"
#include "simulated_server.h"

namespace joulemark::detail {
namespace {

/// A simulated server's run, as nvidia-smi would log it.
struct ServingLog {
  /// Each reading averages so many tenths of a second.
  ServingLog(const StepCosts& costs, std::vector<ServedRequest> given, int tenths = 1,
             double room = 512)
      : requests(std::move(given)) {
    std::vector<double> sums{0};  // The joules up to each tenth.
    double time = 0;
    double joules = 0;
    server.costs = costs;
    server.room = room;
    server.run = [&](double watts, double length) {
      for (double next = 0; (next = 0.1 * static_cast<double>(sums.size())) <= time + length;)
        sums.push_back(joules + watts * (next - time));
      time += length;
      joules += watts * length;
    };
    server.serve(requests);
    std::mt19937 random(1);
    std::normal_distribution<double> noise(1, 0.01);
    std::string rows = "time [s],power.draw [W]\n";
    for (int tenth = 0; tenth < std::ssize(sums); ++tenth) {
      const double watts = tenth < tenths ? SimulatedServer::idle_watts
                                          : (sums[tenth] - sums[tenth - tenths]) * 10 / tenths;
      rows += text("{:.1f},{:.2f}\n", 0.1 * tenth, watts * noise(random));
    }
    folder.write("log.csv", rows);
  }

  [[nodiscard]] Analysis analysis() const {
    return analyze(open_paths({folder.path() / "log.csv"}, {}));
  }

  [[nodiscard]] Report report(Nanos offset = 0ns) const {
    Analysis whole = analysis();
    whole.requests = requests;
    for (ServedRequest& request : whole.requests) request.move_by(offset);
    return finished_report(std::move(whole));
  }

  /// In percent, the sum over the requests of how far each one's share is off.
  [[nodiscard]] double share_error(const Report& of) const {
    double sum = 0;
    for (const RequestReport& request : of.requests) sum += request.joules.value_or(Joules{}).value;
    const double truth = std::reduce(server.true_joules.begin(), server.true_joules.end());
    EXPECT_NEAR(sum, truth, 0.01 * truth);
    EXPECT_EQ(of.requests.size(), requests.size());
    double error = 0;
    for (const RequestReport& request : of.requests)
      error +=
          std::abs(request.joules.value_or(Joules{}).value / sum - true_joules(request) / truth);
    return 100 * error;
  }

  [[nodiscard]] double covered(const Report& of) const {
    const auto holds = [&](const RequestReport& request) {
      return std::abs(request.joules.value_or(Joules{}).value - true_joules(request)) <=
             2 * request.error_joules.value_or(Joules{}).value;
    };
    return static_cast<double>(std::ranges::count_if(of.requests, holds)) /
           static_cast<double>(of.requests.size());
  }

  [[nodiscard]] double true_joules(const RequestReport& request) const {
    return server.true_joules[std::stoul(request.id)];
  }

  std::vector<ServedRequest> requests;
  SimulatedServer server;
  TestFolder folder;
};

std::vector<ServedRequest> named(std::vector<ServedRequest> requests) {
  for (ServedRequest& request : requests) request.id = std::to_string(request.key);
  return requests;
}

TEST(Serving, SplitsMeasuredSteps) {
  const auto all = measured_step_costs();
  if (all.empty()) GTEST_SKIP() << "no real recordings";
  for (const auto& [load, burst] :
       {std::pair(0.4, 4.0), std::pair(1.5, 4.0), std::pair(5.0, 1.0)}) {
    std::vector<double> errors;
    double covered = 1;
    for (const auto& [name, costs] : all) {
      for (const int tenths : {1, 10}) {
        const ServingLog log(
            costs, named(arrivals(3, 300, load * 0.072 / costs(512, 4e4, 1410).seconds, burst)),
            tenths);
        for (const Nanos offset : {0s, 10s}) {
          const Report report = log.report(offset);
          errors.push_back(log.share_error(report));
          covered = std::min(covered, log.covered(report));
        }
      }
    }
    std::cout << text("load {}, bursts of {}: {:.1f} to {:.1f}% off, {:.0f}% or more covered\n",
                      load, burst, std::ranges::min(errors), std::ranges::max(errors),
                      100 * covered);
    EXPECT_LE(std::ranges::max(errors), 4);
    EXPECT_GE(covered, 0.9);
  }
}

TEST(Serving, FindsAClockThatIsOff) {
  const ServingLog log(made_up_step, named(arrivals(1, 120, 1)));
  for (const Nanos offset : {0s, 10s, -3s, 40s}) {
    const Report report = log.report(offset);
    EXPECT_LE(log.share_error(report), 4);
    EXPECT_NEAR(report.serving.value_or(Serving()).clock_offset.count(), -seconds(offset), 0.3);
    EXPECT_EQ(warns(report, "requests-moved"), offset != 0s);
  }
}

TEST(Serving, CopesWithoutFirstTokens) {
  ServingLog log(made_up_step, named(arrivals(2, 120, 1.5)));
  for (ServedRequest& request : log.requests) request.first_token.reset();
  const Report report = log.report();
  EXPECT_LE(log.share_error(report), 5);
  EXPECT_GE(log.covered(report), 0.9);
}

TEST(Serving, WaitingForRoomInTheBatchCostsNothing) {
  ServingLog log(made_up_step, named(arrivals(6, 200, 0.9)), 1, 4);
  EXPECT_LE(log.share_error(log.report()), 4);
  for (ServedRequest& request : log.requests) request.first_token.reset();
  EXPECT_LE(log.share_error(log.report()), 12);
}

TEST(Serving, ARequestWhoseProcessHasDiedDoesNotRunForEver) {
  ServingLog log(made_up_step, named(arrivals(7, 100, 0.5)));
  log.requests.push_back({.key = 9999, .process = 1, .start = 10s, .first_token = 11s, .end = 11s});
  const Report report = log.report();
  EXPECT_LT(report.requests.back().end, 20s);
  EXPECT_FALSE(report.requests.back().resolved);
  EXPECT_TRUE(warns(report, "requests-unfinished"));
}

TEST(Serving, CachedTokensCostNoPrefill) {
  std::vector<ServedRequest> requests = named(arrivals(3, 120, 1));
  for (ServedRequest& request : requests)
    request.tokens = {3000, 50, request.key % 2 == 0 ? 2990 : 0};
  const ServingLog log(made_up_step, requests);
  EXPECT_LE(log.share_error(log.report()), 4);
}

TEST(Serving, ASteadyLoadIsSplitSensibly) {
  const ServingLog log(made_up_step, named(arrivals(4, 60, 6, 1)));
  const Report report = log.report();
  EXPECT_LE(log.share_error(report), 4);
  EXPECT_GE(log.covered(report), 0.9);
}

TEST(Serving, ARequestWithoutCountsHasTheContextThatItsTimesSuggest) {
  const auto request = [](Nanos start, RequestState state, RequestTokens tokens) {
    ServedRequest made;
    made.start = start;
    made.first_token = start + 200ms;
    made.end = start + 1200ms;
    made.state = state;
    made.tokens = tokens;
    return made;
  };
  const std::vector<Stages> stages =
      stages_of(std::vector{request(0s, RequestState::done, {.input = 1000, .output = 51}),
                            request(2s, RequestState::cancelled, {})});
  EXPECT_NEAR(stages[1].context, stages[0].context, 0.05 * stages[0].context);
}

TEST(Serving, ABookThatGoesOnAgreesWithOneThatSeesAll) {
  const ServingLog log(made_up_step, named(arrivals(5, 150, 1)));
  Analysis analysis = log.analysis();
  RequestBook book(true);
  const Nanos end = analysis.placements[0].end;
  Joules charged;
  for (Nanos from{}; from < end; from += 3s) {
    const Nanos to = std::min(from + 3s, end);
    std::vector<ServedRequest> known;
    for (ServedRequest request : log.requests) {
      if (request.start > to || request.end <= from) continue;
      if (request.end > to) {
        request.state = RequestState::unfinished;
        request.tokens.output.reset();
        if (request.first_token > to) request.first_token.reset();
        request.end = request.first_token.value_or(request.start);
      }
      known.push_back(request);
    }
    for (ServedRequest& request : known) request.process = getpid();
    book.add(known);
    analysis.placements[0].devices[0].from = from;
    analysis.placements[0].end = to;
    book.add_power(analysis.placements, analysis.report);
    book.settle();
    const Joules before = std::exchange(charged, book.sums().totals().decode_joules);
    EXPECT_GE(charged, before);
  }
  EXPECT_GT(charged.value, 0.7 * joules_of(analysis.report));
  std::move(book).finish().describe(analysis.report);
  EXPECT_LE(log.share_error(analysis.report), 4);
}

}  // namespace
}  // namespace joulemark::detail

#include "pipeline_tuning/pipeline_rank.h"

#include <set>

#include "base/errors.h"
#include "base/json.h"
#include "base/quantile.h"
#include "base/text.h"

namespace joulemark::detail::inline pipeline_tuning_folder {
namespace {

Nanos nanos_in(const nlohmann::json& count) { return Nanos(count.get<std::int64_t>()); }

std::set<int> parts_in(const std::vector<Operation>& order) {
  std::set<int> parts;
  for (const Operation& operation : order) parts.insert(operation.part());
  return parts;
}

const ClockPoint& point_of(const PipelineProfile& profile, int part, int megahertz) {
  return *std::ranges::find(profile[part / 2].at(part % 2), megahertz, &ClockPoint::megahertz);
}

}  // namespace

void PipelineOptions::check() const {
  check_count(wait_steps, "wait_steps", 1, 1000);
  check_count(probed_clocks, "probed_clocks", 2, 512);
}

PipelineRank::PipelineRank(const PipelineOptions& options, const TuningHost& host)
    : options_(options),
      gather_(host.gather),
      clock_(*host.clock),
      gpu_(host),
      round_length_(options.wait_steps),
      round_start_(clock_.time()),
      window_(gpu_.session->open_window("", round_start_)) {}

void PipelineRank::begin_step() {
  if (probing_) probing_->end_step(false);  // Of one that was left.
  gpu_.driver->begin_step();
}

void PipelineRank::end() {
  const TimedOperation& operation = gpu_.driver->end();
  if (!placement_) gpu_.watch_clock();
  if (probing_) probing_->add(operation);
}

void PipelineRank::end_step() {
  const TimedStep& step = steps_.emplace_back(gpu_.driver->end_step());
  if (probing_) probing_->end_step(order_of(step) == order_);
  if (steps_.size() >= round_length_) end_round();
}

void PipelineRank::end_round() {
  constexpr int most_odd_rounds = 16;
  const auto messages = from_all_ranks(gather_, [this] { return round_message(); });
  gpu_.session->windows().close(*window_, clock_.time(), false);
  book_last_round(messages);
  const std::vector<WholeStep> steps = whole_steps(messages);
  last_round_ = {window_};
  const bool paused = had_pause(messages, steps);
  if (!std::exchange(disturbed_, false) && governor_ && !paused && steps.size() == steps_.size()) {
    last_round_ = {window_,
                   governor_->state(),
                   governor_->turn(),
                   {static_cast<double>(steps.size()), {}, clock_.time() - round_start_}};
  }
  odd_rounds_ = steps.empty() ? odd_rounds_ + 1 : 0;
  if (odd_rounds_ == most_odd_rounds)
    throw Error("the order of operations keeps changing", "Give every step the same microbatches");
  if (!placement_ || odd_rounds_ > 1) learn_order();
  hear_news(messages);
  if (probing_) probe(steps);
  if (governor_) govern(steps, paused);

  round_length_ = steps.empty() ? 1
                                : std::min<std::size_t>(
                                      1s / std::max<Nanos>(steps.back().length, 1ms) + 1, 1000);
  steps_.clear();
  round_start_ = clock_.time();
  window_ = gpu_.session->open_window("", round_start_);
}

Json PipelineRank::round_message() {
  if (failure_) throw Error(*failure_);
  gpu_.driver->setter().check();
  Json steps = Json::array();
  for (const TimedStep& step : steps_) steps.push_back(step_message(step));
  const auto joules =
      last_round_.state ? gpu_.session->joules_of(*last_round_.window) : std::nullopt;
  return {{"steps", steps}, {"joules", or_null(joules)}, {"news", std::exchange(news_, {})}};
}

Json PipelineRank::step_message(const TimedStep& step) const {
  if (step.empty() || order_of(step) != order_) return {};
  std::map<int, std::vector<double>> ratios;
  for (const auto& [operation, megahertz, start, end] : governor_ ? step : TimedStep()) {
    ratios[operation.part()].push_back(
        Seconds(end - start) / point_of(measured_.profile, operation.part(), megahertz).time);
  }
  std::map<int, double> scales;
  for (const auto& [part, of_part] : ratios) scales[part] = median(of_part);
  return {{"start", (step.front().start - round_start_).count()},
          {"end", (step.back().end - round_start_).count()},
          {"scales", scales}};
}

/// Those that had the known order on all ranks.
std::vector<WholeStep> PipelineRank::whole_steps(
    const std::vector<nlohmann::json>& messages) const {
  std::vector<WholeStep> steps;
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    if (std::ranges::any_of(
            messages, [&](const auto& message) { return message.at("steps").at(index).is_null(); }))
      continue;
    WholeStep& step = steps.emplace_back();
    step.replicas.assign(placement_->replica_names.size(),
                         {latest_time, std::vector<double>(std::size_t{2} * placement_->stages)});
    Nanos first = latest_time;
    for (std::size_t rank = 0; rank < messages.size(); ++rank) {
      const auto& message = messages[rank].at("steps").at(index);
      auto& [start, scales] = step.replicas[placement_->replica_of_rank[rank]];
      start = std::min(start, nanos_in(message.at("start")));
      first = std::min(first, start);
      step.length = std::max(step.length, nanos_in(message.at("end")));
      for (const auto& [part, scale] : message.at("scales").get<std::map<int, double>>())
        scales[part] = std::max(scales[part], scale);
    }
    step.length -= first;
    for (WholeStep::Replica& replica : step.replicas) replica.start -= first;
  }
  return steps;
}

/// From the messages alone, so that all ranks agree.
bool PipelineRank::had_pause(const std::vector<nlohmann::json>& messages,
                             const std::vector<WholeStep>& steps) {
  if (steps.size() != steps_.size()) return false;
  Nanos length{};
  Nanos busy{};
  for (const auto& message : messages)
    length = std::max(length, nanos_in(message.at("steps").back().at("end")));
  for (const WholeStep& step : steps) busy += step.length;
  return pauses_.paused(static_cast<int>(steps.size()), length, busy);
}

void PipelineRank::book_last_round(const std::vector<nlohmann::json>& messages) {
  StepTotals steps = last_round_.steps;
  for (const auto& message : messages) {
    if (message.at("joules").is_null()) return;
    steps.joules += {message.at("joules")};
  }
  if (last_round_.state == Governor::State::baseline)
    savings_.add_baseline(last_round_.turn, steps);
  if (last_round_.state == Governor::State::holding) savings_.add_held(last_round_.turn, steps);
}

void PipelineRank::hear_news(const std::vector<nlohmann::json>& messages) {
  for (const auto& message : messages) {
    const auto& news = message.at("news");
    if (news.is_null()) continue;
    straggler_ = {news.at(0)};
    if (!news.at(1).is_null()) straggler_.replica = replica_named(news.at(1));
  }
}

void PipelineRank::tell(double slowdown, std::optional<int> replica) {
  if (replica && placement_) std::ignore = replica_named(*replica);
  news_ = {slowdown, or_null(replica)};
}

std::size_t PipelineRank::replica_named(int name) const {
  const std::vector<int>& names = placement_->replica_names;
  if (const auto found = std::ranges::find(names, name); found != names.end())
    return found - names.begin();
  std::vector<std::string> listed;
  for (const int known : names) listed.push_back(std::to_string(known));
  throw UsageError(text("this job has no replica {}", name),
                   text("Name one of {}, or none for a straggler elsewhere", join(listed, ", ")));
}

void PipelineRank::learn_order() {
  const std::vector<Operation> order = order_of(steps_.back());
  std::vector<Role> roles;
  for (const auto& message : from_all_ranks(gather_, [&] {
         if (order.empty())
           throw Error("a rank ran no operation in a step",
                       "Give the optimizer the schedule, or call begin() and end()");
         if (placement_ && parts_in(order) != parts_in(order_))
           throw Error("a rank's stages have changed, or it ran no backward",
                       "Send step events only for training");
         Json rows = Json::array();
         for (const auto& [stage, instruction, microbatch] : order)
           rows.push_back({stage, instruction, microbatch});
         return Json{{"replica", options_.replica}, {"order", rows}};
       })) {
    Role& role = roles.emplace_back(Role{message.at("replica")});
    for (const auto& row : message.at("order"))
      role.order.push_back({row.at(0), row.at(1), row.at(2)});
  }
  if (!placement_) {
    gpu_.choose_clocks(gather_);
    probing_ = std::make_unique<ClockProbing>(*gpu_.session, clock_,
                                              clocks_to_probe(gpu_.clocks, options_.probed_clocks),
                                              gpu_.probe_length);
  }
  placement_ = std::make_unique<Placement>(roles);
  order_ = order;
  if (governor_) start_governor();
}

void PipelineRank::probe(const std::vector<WholeStep>& steps) {
  Nanos time{};
  for (const WholeStep& step : steps) time += step.length;
  probing_->advance(time);
  gpu_.driver->keep_clock(probing_->done() ? gpu_.clocks.front() : probing_->megahertz());
  if (!probing_->done()) return;
  measured_ =
      std::exchange(probing_, nullptr)->finish(gather_, gpu_.rank, placement_->stages, gpu_.clocks);
  start_governor();
}

void PipelineRank::start_governor() {
  std::vector<Nanos> times;
  for (int part = 0; part < 2 * placement_->stages; ++part)
    times.push_back(point_of(measured_.profile, part, gpu_.clocks.front()).time);
  governor_ =
      std::make_unique<Governor>(OperationGraph(placement_->schedule, placement_->stages), times);
  obeyed_turn_ = -1;
  last_round_ = {};
  savings_.forget_baseline();
}

void PipelineRank::govern(const std::vector<WholeStep>& steps, bool paused) {
  // A new one has seen no steps of its own yet. A baseline goes on until its energy is known.
  if (obeyed_turn_ >= 0 && (!paused || governor_->state() != Governor::State::baseline))
    governor_->observe(steps);
  governor_->tell(straggler_);
  if (std::exchange(obeyed_turn_, governor_->turn()) != governor_->turn()) {
    gpu_.driver->keep_clock(gpu_.clocks.front());
    plan_ = nullptr;
    plans_ = governor_->state() == Governor::State::planning
                 ? std::make_unique<SharedPlans>(*placement_, gpu_.rank, measured_,
                                                 governor_->requests())
                 : nullptr;
  }
  auto rank_plan = plans_ ? plans_->collect(gather_) : std::nullopt;
  if (!rank_plan) return;
  plans_.reset();
  plan_ = std::move(rank_plan->plan);
  ++plan_count_;
  gpu_.driver->follow(order_, std::move(rank_plan->cues));
  governor_->hold();
  savings_.begin_plan(governor_->turn());
  obeyed_turn_ = governor_->turn();
}

PipelineReport PipelineRank::report() const {
  using enum PipelineReport::State;
  const bool holds = governor_ && governor_->state() == Governor::State::holding;
  return {.gpus = gpu_.description,
          .state = holds       ? planned
                   : governor_ ? highest_clocks
                               : profiling,
          .profile = measured_.profile,
          .blocking = measured_.blocking,
          .plan = plan_,
          .plans = plan_count_,
          .slowdown = straggler_.slowdown,
          .savings = savings_};
}

}  // namespace joulemark::detail::inline pipeline_tuning_folder

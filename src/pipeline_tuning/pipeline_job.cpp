#include "pipeline_tuning/pipeline_job.h"

#include <set>

#include "base/errors.h"
#include "base/quantile.h"
#include "base/text.h"

namespace joulemark::detail {
namespace {

Nanos nanos_in(const nlohmann::json& count) { return Nanos(count.get<std::int64_t>()); }

std::set<int> parts_in(const std::vector<Operation>& order) {
  std::set<int> parts;
  for (const Operation& own : order) parts.insert(own.part());
  return parts;
}

const ClockPoint& point_of(const PipelineProfile& profile, int part, int megahertz) {
  return *std::ranges::find(profile[part / 2].at(part % 2), megahertz, &ClockPoint::megahertz);
}

}  // namespace

void PipelineOptions::check() const {
  parse_count(std::to_string(wait_steps), "wait_steps", 1, 1000);
  parse_count(std::to_string(probed_clocks), "probed_clocks", 2, 512);
}

PipelineJob::PipelineJob(const PipelineOptions& options, Gather gather,
                         const std::function<std::vector<Device>()>& find)
    : options_(options),
      gather_(std::move(gather)),
      gpu_(find, gather_, options.guardian),
      round_length_(options.wait_steps),
      round_start_(now()),
      window_(gpu_.windows->open("", round_start_)) {}

void PipelineJob::begin_step() {
  if (probing_) probing_->end_step(false);  // Of one that was left.
  gpu_.runner->begin_step();
}

void PipelineJob::end() {
  const TimedOperation& operation = gpu_.runner->end();
  if (probing_) probing_->add(operation);
}

void PipelineJob::end_step() {
  const TimedStep& step = steps_.emplace_back(gpu_.runner->end_step());
  if (probing_) probing_->end_step(order_of(step) == order_);
  if (steps_.size() >= round_length_) end_round();
}

void PipelineJob::end_round() {
  constexpr int most_odd_rounds = 16;
  const auto messages = from_all_ranks(gather_, [this] { return round_message(); });
  gpu_.windows->close(window_, now());
  book_last_round(messages);
  const std::vector<JobStep> steps = job_steps(messages);
  last_round_ = {window_};
  const bool paused = had_pause(messages, steps);
  if (!std::exchange(disturbed_, false) && governor_ && !paused && steps.size() == steps_.size()) {
    last_round_ = {window_,
                   governor_->state(),
                   governor_->turn(),
                   {static_cast<int>(steps.size()), now() - round_start_}};
  }
  odd_rounds_ = steps.empty() ? odd_rounds_ + 1 : 0;
  if (odd_rounds_ == most_odd_rounds)
    throw Error("the order of operations keeps changing", "Give every step the same microbatches");
  if (!layout_ || odd_rounds_ > 1) learn_order();
  hear_news(messages);
  if (probing_) probe(steps);
  if (governor_) govern(steps, paused);

  round_length_ = steps.empty() ? 1
                                : std::min<std::size_t>(
                                      1s / std::max<Nanos>(steps.back().length, 1ms) + 1, 1000);
  steps_.clear();
  round_start_ = now();
  window_ = gpu_.windows->open("", round_start_);
}

Json PipelineJob::round_message() {
  if (failure_) throw Error(*failure_);
  gpu_.runner->setter().check();
  Json steps = Json::array();
  for (const TimedStep& step : steps_) steps.push_back(step_message(step));
  const auto joules = last_round_.state ? gpu_.windows->joules(last_round_.window) : std::nullopt;
  return {{"steps", steps},
          {"joules", joules ? Json(joules->value) : Json()},
          {"news", std::exchange(news_, {})}};
}

Json PipelineJob::step_message(const TimedStep& step) const {
  if (step.empty() || order_of(step) != order_) return {};
  std::map<int, std::vector<double>> ratios;
  for (const auto& [operation, megahertz, start, end] : governor_ ? step : TimedStep()) {
    ratios[operation.part()].push_back(
        Seconds(end - start) / point_of(measured_.profile, operation.part(), megahertz).time);
  }
  std::map<int, double> scales;
  for (const auto& [part, own] : ratios) scales[part] = median(own);
  return {{"start", (step.front().start - round_start_).count()},
          {"end", (step.back().end - round_start_).count()},
          {"scales", scales}};
}

/// Those that had the known order on all ranks.
std::vector<JobStep> PipelineJob::job_steps(const std::vector<nlohmann::json>& messages) const {
  std::vector<JobStep> steps;
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    if (std::ranges::any_of(messages,
                            [&](const auto& own) { return own.at("steps").at(index).is_null(); }))
      continue;
    JobStep& step = steps.emplace_back();
    step.replicas.assign(layout_->replica_names.size(),
                         {latest_time, std::vector<double>(std::size_t{2} * layout_->stages)});
    Nanos first = latest_time;
    for (std::size_t rank = 0; rank < messages.size(); ++rank) {
      const auto& own = messages[rank].at("steps").at(index);
      auto& [start, scales] = step.replicas[layout_->replica_of_rank[rank]];
      start = std::min(start, nanos_in(own.at("start")));
      first = std::min(first, start);
      step.length = std::max(step.length, nanos_in(own.at("end")));
      for (const auto& [part, scale] : own.at("scales").get<std::map<int, double>>())
        scales[part] = std::max(scales[part], scale);
    }
    step.length -= first;
    for (JobStep::Replica& replica : step.replicas) replica.start -= first;
  }
  return steps;
}

/// From the messages alone, so that all ranks agree.
bool PipelineJob::had_pause(const std::vector<nlohmann::json>& messages,
                            const std::vector<JobStep>& steps) {
  if (steps.size() != steps_.size()) return false;
  Nanos length{};
  Nanos busy{};
  for (const auto& own : messages)
    length = std::max(length, nanos_in(own.at("steps").back().at("end")));
  for (const JobStep& step : steps) busy += step.length;
  return pauses_.paused(static_cast<int>(steps.size()), length, busy);
}

void PipelineJob::book_last_round(const std::vector<nlohmann::json>& messages) {
  Savings::Steps steps = last_round_.steps;
  for (const auto& own : messages) {
    if (own.at("joules").is_null()) return;
    steps.joules += {own.at("joules")};
  }
  if (last_round_.state == Governor::State::baseline)
    savings_.add_baseline(last_round_.turn, steps);
  if (last_round_.state == Governor::State::holding) savings_.add_held(last_round_.turn, steps);
}

void PipelineJob::hear_news(const std::vector<nlohmann::json>& messages) {
  for (const auto& own : messages) {
    const auto& news = own.at("news");
    if (news.is_null()) continue;
    straggler_ = {news.at(0)};
    if (!news.at(1).is_null()) straggler_.replica = replica_named(news.at(1));
  }
}

void PipelineJob::tell(double slowdown, std::optional<int> replica) {
  if (replica && layout_) std::ignore = replica_named(*replica);
  news_ = {slowdown, or_null(replica)};
}

std::size_t PipelineJob::replica_named(int name) const {
  const std::vector<int>& names = layout_->replica_names;
  if (const auto found = std::ranges::find(names, name); found != names.end())
    return found - names.begin();
  std::vector<std::string> listed;
  for (const int own : names) listed.push_back(std::to_string(own));
  throw UsageError(text("this job has no replica {}", name),
                   text("Name one of {}, or none for a straggler elsewhere", join(listed, ", ")));
}

void PipelineJob::learn_order() {
  const std::vector<Operation> order = order_of(steps_.back());
  std::vector<Role> roles;
  for (const auto& own : from_all_ranks(gather_, [&] {
         if (order.empty())
           throw Error("a rank ran no operation in a step",
                       "Give the optimizer the schedule, or call begin() and end()");
         if (layout_ && parts_in(order) != parts_in(order_))
           throw Error("a rank's stages have changed, or it ran no backward",
                       "Send step events only for training");
         Json rows = Json::array();
         for (const auto& [stage, instruction, microbatch] : order)
           rows.push_back({stage, instruction, microbatch});
         return Json{{"replica", options_.replica}, {"order", rows}};
       })) {
    Role& role = roles.emplace_back(Role{own.at("replica")});
    for (const auto& row : own.at("order")) role.order.push_back({row.at(0), row.at(1), row.at(2)});
  }
  if (!layout_) {
    probing_ = std::make_unique<ClockProbing>(
        *gpu_.windows, clocks_to_probe(gpu_.clocks, options_.probed_clocks), gpu_.probe_length);
  }
  layout_ = std::make_unique<Layout>(roles);
  order_ = order;
  if (governor_) start_governor();
}

void PipelineJob::probe(const std::vector<JobStep>& steps) {
  Nanos time{};
  for (const JobStep& step : steps) time += step.length;
  probing_->advance(time);
  gpu_.runner->keep_clock(probing_->done() ? gpu_.clocks.front() : probing_->clock());
  if (!probing_->done()) return;
  measured_ =
      std::exchange(probing_, nullptr)->finish(gather_, gpu_.rank, layout_->stages, gpu_.clocks);
  start_governor();
}

void PipelineJob::start_governor() {
  std::vector<Nanos> times;
  for (int part = 0; part < 2 * layout_->stages; ++part)
    times.push_back(point_of(measured_.profile, part, gpu_.clocks.front()).time);
  governor_ = std::make_unique<Governor>(OperationGraph(layout_->schedule, layout_->stages), times);
  obeyed_turn_ = -1;
  last_round_ = {};
  savings_.forget_baseline();
}

void PipelineJob::govern(const std::vector<JobStep>& steps, bool paused) {
  // A new one has seen no steps of its own yet. A baseline goes on until its energy is known.
  if (obeyed_turn_ >= 0 && (!paused || governor_->state() != Governor::State::baseline))
    governor_->observe(steps);
  governor_->tell(straggler_);
  if (std::exchange(obeyed_turn_, governor_->turn()) != governor_->turn()) {
    gpu_.runner->keep_clock(gpu_.clocks.front());
    plan_ = nullptr;
    plans_ =
        governor_->state() == Governor::State::planning
            ? std::make_unique<SharedPlans>(*layout_, gpu_.rank, measured_, governor_->requests())
            : nullptr;
  }
  auto share = plans_ ? plans_->collect(gather_) : std::nullopt;
  if (!share) return;
  plans_.reset();
  plan_ = std::move(share->plan);
  ++plan_count_;
  gpu_.runner->follow(order_, std::move(share->cues));
  governor_->hold();
  savings_.begin_plan(governor_->turn());
  obeyed_turn_ = governor_->turn();
}

PipelineReport PipelineJob::report() const {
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

}  // namespace joulemark::detail

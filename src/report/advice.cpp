#include "report/advice.h"

#include <algorithm>
#include <span>

#include "analysis/analysis.h"
#include "base/json.h"
#include "base/text.h"
#include "base/time.h"
#include "report/breakdown.h"
#include "report/own_parts.h"
#include "report/pauses.h"

namespace joulemark::detail::inline report_folder {
namespace {

bool is_gpu(const DeviceReport& device) {
  return contains(device.id, "gpu:") && device.joules && device.method != Method::estimate;
}

Joules joules_of(const DeviceReport& device) { return device.joules.value_or(Joules{}); }

Joules idle_joules_of(const DeviceReport& device) {
  return device.low_utilization_joules.value_or(Joules{});
}

/// One that the job left alone may be another job's, unless it stood idle.
bool is_unused(const DeviceReport& gpu) {
  return gpu.used != true && gpu.mean_utilization_percent.value_or(100) < 2 &&
         idle_joules_of(gpu) > joules_of(gpu) * 0.9;
}

class Adviser {
 public:
  Adviser(const Report& report, const Style& style)
      : report_(report), style_(style), total_(report.joules.value_or(Joules{})) {}

  std::vector<Advice> advise() && {
    if (total_ <= Joules{}) return {};
    on_pause(PauseKind::data, "data", "waited for data", "Load",
             "batches ahead, as with `DataLoader(num_workers=4, persistent_workers=True)`, or "
             "prepare the data once and store it.");
    on_pause(PauseKind::checkpoint, "checkpoints", "saved checkpoints", "Save",
             "less often, as with a higher `save_steps`, or in the background with "
             "`torch.distributed.checkpoint.async_save`.");
    // A brief run is mostly its own start.
    if (report_.seconds >= 1s) {
      on_unused_gpus();
      if (report_.serving)
        on_serving(*report_.serving);
      else
        on_idle_gpus();
    }
    const std::size_t waits = advice_.size();
    on_layers();
    if (report_.seconds >= 1s) {
      on_optimizer();
      on_unmarked();
      on_tuning();
    }
    for (const auto& part : {std::span(advice_).first(waits), std::span(advice_).subspan(waits)})
      std::ranges::stable_sort(part, std::greater{}, &Advice::joules);
    return std::move(advice_);
  }

 private:
  /// Such as "512 J (31% of the total)".
  [[nodiscard]] std::string stake(Joules joules, bool estimated) const {
    return text("{} ({} of the total)", style_.energy(joules, estimated),
                percent_of(joules, report_));
  }
  [[nodiscard]] std::string stake(Joules joules) const {
    return stake(joules, report_.estimated_joules > Joules{});
  }

  /// A function's calls are not counted. It may have had only one, and so must cost more.
  std::optional<Pause> costly_pause(PauseKind kind) {
    auto pause = pause_for(kind, report_);
    if (!pause) return std::nullopt;
    const double part =
        std::max(pause->joules / total_, report_.timed ? pause->seconds / report_.seconds : 0);
    if (part < (pause->count == 0 ? 0.1 : 0.05)) return std::nullopt;
    explained_ += pause->count > 0 ? pause->gpu_joules : pause->joules;
    explained_time_ += pause->seconds;
    return pause;
  }

  [[nodiscard]] std::string cost_of(const Pause& pause) const {
    std::string words =
        text("for {} in {}{}, which took {}{}", duration_text(pause.seconds),
             pause.count > 0 ? text("{} calls of ", pause.count) : "", listed(pause.names, 3),
             pause.resolved ? "" : "roughly ", stake(pause.joules));
    if (pause.gpu_joules > Joules{} && pause.gpu_joules < pause.joules * 0.99)
      words += text("; the GPU spent {} of that", style_.energy(pause.gpu_joules));
    return words;
  }

  /// `verb` and `rest` make up the action.
  void on_pause(PauseKind kind, const char* code, const char* did, const std::string& verb,
                const char* rest) {
    const auto pause = costly_pause(kind);
    if (!pause) return;
    const bool recurs = pause->recurring > pause->joules * 0.5;
    advice_.push_back({code, pause->joules, text("The program {} {}.", did, cost_of(*pause)),
                       text("{} {}", recurs ? verb : "If that recurs, " + lower(verb), rest)});
  }

  void on_unused_gpus() {
    std::vector<std::string> ids;
    Joules joules;
    bool counted = true;
    for (const DeviceReport& gpu : report_.devices) {
      if (!is_gpu(gpu) || !(gpu.in_total || gpu.left_out()) || !is_unused(gpu)) continue;
      ids.push_back(printable(gpu.id));
      joules += joules_of(gpu);
      counted = counted && gpu.in_total;
    }
    if (joules < total_ * 0.05) return;
    advice_.push_back(
        {"unused-gpu", joules,
         text("{} went unused, and drew {} while idle.", listed(ids, 8),
              counted ? stake(joules, false) : style_.energy(joules) + " beside the total"),
         "Ask for fewer GPUs, as with Slurm's `--gpus`, or put them to work, as with "
         "`model.to(\"cuda\")` or `torchrun --nproc-per-node gpu`."});
  }

  /// What the pauses have not explained.
  void on_idle_gpus() {
    Joules idle;
    Joules all;
    double busy = 0;
    std::vector<std::string> ids;
    for (const DeviceReport& gpu : report_.devices) {
      if (!is_gpu(gpu) || !gpu.in_total || !gpu.mean_utilization_percent || is_unused(gpu))
        continue;
      ids.push_back(printable(gpu.id));
      idle += idle_joules_of(gpu);
      all += joules_of(gpu);
      busy += gpu.mean_utilization_percent.value_or(0) / 100;
    }
    if (ids.empty()) return;
    busy /= static_cast<double>(ids.size());
    const char* action = report_.functions.empty()
                             ? "`joulemark run --functions` shows what the program did meanwhile, "
                               "and `jm.steps(loader)` whether it waited for data."
                             : "Look in the table of functions for those with a low power.";
    if (idle - explained_ >= total_ * 0.1) {
      advice_.push_back(
          {"idle-gpu", idle - explained_,
           text("{} stood idle for part of the run{}, and drew {} then.", listed(ids, 8),
                explained_ > Joules{} ? " besides" : "", stake(idle - explained_, false)),
           action});
    } else if (busy + explained_time_ / report_.seconds < 0.5 && idle < all * 0.1) {
      // The waits are shorter than a reading, so only an upper bound is known.
      advice_.push_back(
          {"idle-gpu", all * (1 - busy),
           text("{} was busy for only {:.0f}% of the time, so up to {} went to waiting.",
                listed(ids, 8), 100 * busy, stake(all * (1 - busy), false)),
           text("Try larger batches. {}", action)});
    }
  }

  /// The mean length of an answer at about that concurrency; or where none is listed, of all.
  [[nodiscard]] double usual_tokens(const ConcurrencyReport& level, const Serving& serving) const {
    std::int64_t tokens = 0;
    std::uint64_t count = 0;
    for (const RequestReport& request : report_.requests) {
      if (!request.tokens.output || request.concurrency > 1.4 * level.concurrency) continue;
      tokens += request.tokens.output.value_or(0);
      ++count;
    }
    return count > 0
               ? static_cast<double>(tokens) / static_cast<double>(count)
               : static_cast<double>(serving.output_tokens) / static_cast<double>(serving.count);
  }

  void on_serving(const Serving& serving) {
    if (const Joules idle = serving.idle_joules.value_or(Joules{}); idle >= total_ * 0.1) {
      advice_.push_back({"idle-server", idle,
                         text("The server spent {} with no request in flight.", stake(idle)),
                         "Run fewer replicas when it is quiet. `joulemark proxy` exports the idle "
                         "energy to Prometheus, for an autoscaler."});
    }
    std::vector<ConcurrencyReport> levels = serving.by_concurrency;
    std::erase_if(levels, [](const ConcurrencyReport& level) { return level.count < 10; });
    if (levels.size() < 2 || !serving.resolved) return;
    const auto best = std::ranges::min(levels, {}, &ConcurrencyReport::joules_per_output_token);
    const ConcurrencyReport& low = levels.front();
    const Joules excess =
        std::min((low.joules_per_output_token - best.joules_per_output_token) *
                     (usual_tokens(low, serving) * static_cast<double>(low.count)),
                 total_);
    if (excess < total_ * 0.1) return;
    const bool estimated = report_.estimated_joules > Joules{};
    advice_.push_back(
        {"batching", excess,
         text("With its prefill, a token took {} with {:.0f} requests in flight, and {} with "
              "{:.0f}. At the higher load, those requests would have saved about {}.",
              style_.energy(low.joules_per_output_token, estimated), low.concurrency,
              style_.energy(best.joules_per_output_token, estimated), best.concurrency,
              stake(excess)),
         "Send more requests to each server at once; vLLM's `--max-num-seqs` and llama.cpp's "
         "`--parallel` must allow it."});
  }

  void on_layers() {
    std::vector<std::string> names;
    Joules joules;
    for (const auto& [name, own] : layer_portions(report_)) {
      if (names.size() == 3) break;
      names.push_back(text("{} with {}", name, percent_of(own, report_)));
      joules += own;
    }
    if (joules <= Joules{}) return;
    const std::vector<OwnPart> parts = own_parts(report_);
    Seconds all{};
    Seconds doubtful{};
    bool isolated = false;
    for (std::size_t index = 0; index < parts.size(); ++index) {
      const RegionReport& region = report_.regions[index];
      if (region.module_type.empty()) continue;
      all += parts[index].seconds;
      if (!region.resolved) doubtful += parts[index].seconds;
      isolated = isolated || region.isolated;
    }
    std::string finding =
        text("The costliest layers, each without those within it, are {} of the total.",
             join(names, ", "));
    std::string action = "`LayerProfiler.try_skipping()` measures what leaving a block out saves.";
    if (!has_measurement(report_)) {
      finding += " But nothing was measured, so that mostly follows their time.";
    } else if (doubtful > all * 0.25 && isolated) {
      finding += " But many are still unresolved; see their errors.";
    } else if (doubtful > all * 0.25) {
      finding += " But the sensor could not tell them apart, so that mostly follows their time.";
      action = "`LayerProfiler.isolate()` measures each alone.";
    }
    advice_.push_back({"layers", joules, finding, action});
  }

  void on_optimizer() {
    const std::vector<Portion> portions = breakdown_of(report_);
    const auto found = std::ranges::find(portions, "optimizer", &Portion::name);
    if (found == portions.end() || found->joules < total_ * 0.15) return;
    advice_.push_back({"optimizer", found->joules,
                       text("The optimizer's steps took {}.", stake(found->joules)),
                       "Try a fused one, as with `AdamW(..., fused=True)`, or fewer steps with "
                       "larger or accumulated batches."});
  }

  void on_unmarked() {
    if (report_.regions.empty() || !report_.functions.empty() || report_.serving) return;
    const Joules rest = unexplained_joules(report_);
    if (rest < total_ * 0.25) return;
    advice_.push_back({"unmarked", rest, text("{} went to code that is not marked.", stake(rest)),
                       "`joulemark run --functions` shows which functions those are."});
  }

  /// A busy GPU runs at its highest clocks, where a little time buys much energy.
  void on_tuning() {
    Joules joules;
    std::vector<std::string> figures;
    for (const DeviceReport& gpu : report_.devices) {
      const Joules others = gpu.share.value_or(DeviceShare{}).others.value_or(Joules{});
      if (!is_gpu(gpu) || !gpu.in_total || gpu.mean_utilization_percent.value_or(0) < 80 ||
          others > joules_of(gpu) * 0.1)
        continue;
      joules += joules_of(gpu);
      figures.push_back(text("{} was {:.0f}% busy at {}", printable(gpu.id),
                             gpu.mean_utilization_percent.value_or(0), power_text(gpu.mean_watts)));
    }
    if (joules < total_ * 0.5 || report_.seconds < 30s) return;
    advice_.push_back(
        {"tune", joules,
         text("{}. In all, that came to {}.", listed(figures, 2), stake(joules, false)),
         report_.serving ? "Lower clocks may save a part of that: try `joulemark "
                           "proxy --max-token-latency 50ms`."
                         : "A lower power limit may save a part of that: try "
                           "`joulemark tune --max-slowdown 5%`."});
  }

  const Report& report_;
  const Style& style_;
  const Joules total_;
  Joules explained_;  ///< Of the GPUs' energy, by pauses that have advice of their own.
  Seconds explained_time_{};
  std::vector<Advice> advice_;
};

}  // namespace

std::vector<Advice> advice_on(const Report& report, const Style& style) {
  return Adviser(report, style).advise();
}

std::string advice_text(const std::vector<Advice>& advice, const Style& style) {
  constexpr std::size_t most = 4;
  std::string out = advice.empty() ? "" : "\n  " + style.bold("What to try") + "\n";
  for (std::size_t i = 0; i < std::min(advice.size(), most); ++i)
    out += text("  {}. {}\n     {}\n", i + 1, wrapped(advice[i].finding, "     "),
                wrapped(advice[i].action, "     "));
  return out;
}

Json advice_json(const std::vector<Advice>& advice) {
  Json list = Json::array();
  for (const Advice& piece : advice) {
    list.push_back({{"code", piece.code},
                    {"joules", piece.joules.value},
                    {"finding", piece.finding},
                    {"action", piece.action}});
  }
  return list;
}

}  // namespace joulemark::detail::inline report_folder

#include "final_report.h"

#include <unistd.h>

#include <future>

#include "base/text.h"
#include "console.h"
#include "load/load.h"

namespace joulemark::cli {
namespace {

using namespace std::chrono_literals;
using detail::Nanos;
using detail::text;

std::string where_kept(const detail::TalliedRun& run) {
  const detail::RegionBook& book = detail::RegionBook::of(*run.run);
  return text("The totals are unaffected, and {} is kept for `joulemark report`, in {}",
              book.is_whole() ? "the recording" : "the last part of the recording",
              book.recording().native());
}

Report totals_of(const detail::TalliedRun& run, const std::string& why) {
  Report report = with_source(detail::analyze({run}));
  report.complete = false;
  report.warnings.push_back(
      {detail::regions_failed, text("Regions are left out, because {}. {}", why, where_kept(run))});
  return report;
}

/// The kernel may end this process for its memory, without any warning.
void secure_totals(const detail::TalliedRun& run, const detail::Settings& settings) {
  const Report totals = with_footprint(
      totals_of(run, "joulemark was killed while it worked them out"), settings.rates);
  std::error_code ignored;
  try {
    if (settings.json != "-" && !std::filesystem::is_other(settings.json, ignored))
      write_json(settings, to_json(totals));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the last write tells of it.
  }
  const detail::Style style{settings.unit};
  tell_error(text("{} in {}. Working out the regions; Ctrl-C leaves them out.",
                  style.energy(totals.joules, totals.estimated_joules > Joules{}),
                  detail::duration_text(totals.seconds)));
}

/// Returns false if a signal asked for an end.
bool await_regions(const std::future<Report>& work, const detail::TalliedRun& run,
                   const detail::SignalGate& gate) {
  const bool terminal = is_terminal(STDERR_FILENO);
  Nanos deadline = detail::latest_time;
  int round = 1;
  for (; work.wait_for(100ms) != std::future_status::ready && detail::now() < deadline; ++round) {
    // The signal that ended the command may come late, and a moment more is often enough.
    if (gate.request_to_end()) deadline = std::min(deadline, detail::now() + 500ms);
    const double done = detail::RegionBook::of(*run.run).progress(run.tally.end);
    if (round % (terminal ? 5 : 50) != 0) continue;
    tell(text("joulemark: regions {:2.0f}%{}", 99 * done, terminal ? "\r" : "\n"));
  }
  if (terminal && round > 5) tell("\x1b[K");
  return work.wait_for(0s) == std::future_status::ready;
}

}  // namespace

FinalReport final_report(detail::Session& session, detail::Storage& storage,
                         const detail::Settings& settings, const detail::SignalGate& gate) {
  const detail::TalliedRun run = session.snapshot();
  const auto keep = [&](bool kept) {
    if (const detail::ScratchFolder* scratch = storage.scratch()) scratch->keep(kept);
  };
  std::future<Report> work;
  const auto without_regions = [&](const std::string& why) {
    keep(true);
    return FinalReport{with_footprint(totals_of(run, why), settings.rates), std::move(work)};
  };
  while (gate.next(0ns)) {  // These were for the command.
  }
  const detail::RegionBook& book = detail::RegionBook::of(*run.run);
  if (book.has_only_samples())
    return {with_footprint(with_source(detail::analyze({run})), settings.rates)};
  constexpr std::size_t small = std::size_t{1} << 20U;
  const bool large = detail::MarkReader(book.folder()).size() > small;
  const auto secure = [&] {
    keep(true);
    secure_totals(run, settings);
  };
  if (large) secure();

  Report report;
  try {
    work = std::async(std::launch::async, [run] { return detail::own_report({run}); });
    if (!large && work.wait_for(1s) != std::future_status::ready) secure();
    if (!await_regions(work, run, gate)) return without_regions("their analysis was interrupted");
    report = work.get();
  } catch (const std::bad_alloc&) {
    return without_regions("there was not enough memory");
  } catch (const std::system_error& error) {
    return without_regions(text("their analysis could not start: {}", error.what()));
  }
  const auto failure = std::ranges::find(report.warnings, detail::regions_failed, &Warning::code);
  keep(failure != report.warnings.end());
  if (failure != report.warnings.end()) failure->message += " " + where_kept(run);
  return {with_footprint(std::move(report), settings.rates)};
}

}  // namespace joulemark::cli

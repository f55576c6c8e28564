#pragma once

#include <future>
#include "meter/session.h"
#include "record/child.h"

namespace joulemark::cli {

struct FinalReport {
  Report report;
  /// Valid if the work on its regions was interrupted. Destroying it would wait for that.
  std::future<Report> abandoned;
};

/// The report of a session that has stopped.
///
/// If its regions take long, the totals are first told and saved. If they fail or a signal
/// interrupts them, the report has none, and a temporary recording is kept.
FinalReport final_report(detail::Session& session, detail::Storage& storage,
                         const detail::Settings& settings, const detail::SignalGate& gate);

}  // namespace joulemark::cli

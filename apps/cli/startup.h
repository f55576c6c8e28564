#pragma once

#include "meter/session.h"
#include "record/child.h"

// What `run` and `watch` do before their run begins.
namespace joulemark::cli {

/// Finds the sensors. A driver can hang there, so a signal to stop ends the process at once, with
/// 128 plus its number, and after a minute it gives up with `failure_status`.
detail::Selection discover_patiently(const detail::SignalGate& gate, const detail::Wanted& wanted,
                                     int failure_status);

/// Claims the -o folder, and checks the rates and --json, which may lie inside it. Throws Error.
std::shared_ptr<detail::Storage> prepare_outputs(const detail::Settings& settings);

}  // namespace joulemark::cli

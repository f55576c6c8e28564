#pragma once

#include <string>
#include <vector>

#include "base/json_fwd.h"
#include "settings/settings.h"

namespace joulemark::cli {

/// The command that calls `main` of one of the package's modules with the arguments that follow.
/// If a module is missing, `if_missing` is the exit status, or else a message that comes with 1.
std::vector<std::string> python_program(const std::string& module, const std::string& if_missing);

/// The host and port in --listen. Without a host it is loopback, so that serving to others is
/// always asked for by name. Throws UsageError.
detail::Json listen_address(const std::string& given);

/// Throws UsageError for one that Prometheus does not allow, or that the metrics already have.
void check_label_names(const Labels& labels, const std::vector<std::string>& taken);

/// What to measure and how often, as `Settings::set` takes it.
detail::Json measuring_options(const detail::Settings& settings);

/// Becomes that program, with one argument. Throws Error if there is no Python.
[[noreturn]] void become_python_program(const std::string& module, const std::string& extra,
                                        const std::string& argument);

}  // namespace joulemark::cli

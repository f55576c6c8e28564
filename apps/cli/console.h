#pragma once

#include <string_view>

#include "settings/settings.h"

namespace joulemark::cli {

/// To standard output. Throws SystemError.
void print(std::string_view content);
/// To standard error, where a failure has nowhere to be reported.
void tell(std::string_view content);
void tell_error(std::string_view message);
void tell_warnings(const std::vector<Warning>& warnings);

/// Whether the descriptor is a terminal that understands escape sequences.
bool is_terminal(int descriptor);
/// With color for such a terminal, unless NO_COLOR is set.
detail::Style style_for(int descriptor, const detail::Settings& settings);

/// A summary goes to standard output, unless the JSON does.
void show_summary(const detail::Settings& settings, std::string_view content);
detail::Style summary_style(const detail::Settings& settings);

/// Throws now if the file cannot be written, or is an input or a part of a recording. An empty
/// path and "-" pass.
void check_target(const detail::Path& file, const std::vector<detail::Path>& inputs = {});
/// Writes to the target of --json, if there is one.
void write_json(const detail::Settings& settings, std::string_view content);

/// Fills closed standard descriptors, so that no file of ours takes their place. The measured
/// command still finds them closed.
void reserve_standard_descriptors();

}  // namespace joulemark::cli

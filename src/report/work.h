#pragma once

#include <optional>
#include <string>
#include <vector>

#include "joulemark/report.h"

// Finds a report's regions by name, and the work that was declared for them.
namespace joulemark::detail::inline report_folder {

/// Stands for the calls of a region, as a unit of work.
inline constexpr const char* call_unit = "call";

/// "sample" for "samples".
std::string singular(const std::string& unit);

/// The region with that path; or else the outermost ones with that name.
std::vector<const RegionReport*> regions_named(const Report& run, const std::string& name);

/// Zero if it declares none. Letter case and a plural make no difference.
double work_of(const RegionReport& region, const std::string& unit);

/// The work that was declared for these regions or within them; for none, in the whole run.
double work_in(const Report& run, const std::vector<const RegionReport*>& regions,
               const std::string& unit);

/// A unit of work that all of them declare; or empty.
std::string common_unit(const std::vector<const RegionReport*>& regions);

/// The costliest region that declares work; or null.
const RegionReport* main_work_region(const Report& run);

/// The region in which `steps` waited for the items of this one; or null. Marks do not say who made
/// them, so it goes by their names and counts.
const RegionReport* wait_before(const Report& run, const RegionReport& step);

/// Its name, or its path if another region has that name too.
std::string shortest_name(const Report& run, const RegionReport& region);

/// Remedies, for a region or a unit that the run does not have.
std::string regions_to_choose(const Report& run);
std::optional<std::string> units_to_choose(const Report& run);

}  // namespace joulemark::detail::inline report_folder

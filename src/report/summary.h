#pragma once

#include "report/style.h"

namespace joulemark::detail {

/// The report for people.
std::string summary(const Report& report, const Style& style);

}  // namespace joulemark::detail

#pragma once

namespace joulemark {

/// The library's version, such as "0.1.0".
const char* version() noexcept;

}  // namespace joulemark

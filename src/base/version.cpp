#include "joulemark/version.h"

namespace joulemark {

const char* version() noexcept { return JOULEMARK_VERSION; }

}  // namespace joulemark

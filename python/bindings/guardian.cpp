#include "daemon/guardian.h"

int main() try { return joulemark::detail::guard(); } catch (...) {
  return 1;
}

#include "daemon/guardian.h"

int main() { return joulemark::detail::guard(); }

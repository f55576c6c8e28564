#include "joulemark/mark.h"
#include "mark/client.h"

namespace marks = joulemark::detail::mark;

void joulemark_begin(const char* name) {
  if (marks::ticket() != 0 && name != nullptr) stamp(marks::Kind::begin, marks::Name::of(name));
}

void joulemark_end(const char* name) {
  if (marks::ticket() != 0 && name != nullptr) stamp(marks::Kind::end, marks::Name::of(name));
}

void joulemark_add_work(const char* unit, double amount) {
  if (marks::ticket() != 0 && unit != nullptr) add_work(marks::Name::of(unit), amount, 0);
}

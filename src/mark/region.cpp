#include "joulemark/region.h"

#include "mark/client.h"

namespace joulemark {

namespace mark = detail::mark;

Region::Region(std::string_view name) noexcept : ticket_(mark::ticket()) {
  if (ticket_ == 0) return;
  name_ = mark::key_of(name);
  stamp(mark::Kind::begin, {name_, name});
}

Region::~Region() {
  if (ticket_ != 0 && ticket_ == mark::ticket()) stamp(mark::Kind::end, {name_});
}

void Region::add_work(std::string_view unit, double amount) const noexcept {
  if (ticket_ != 0 && ticket_ == mark::ticket())
    mark::add_work(mark::Name::of(unit), amount, name_);
}

}  // namespace joulemark

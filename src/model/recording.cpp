#include "model/recording.h"

namespace joulemark::detail {

const Channel* Header::channel(std::size_t device, Quantity quantity) const {
  for (const Channel& candidate : channels) {
    if (candidate.device == device && candidate.quantity == quantity) return &candidate;
  }
  return nullptr;
}

}  // namespace joulemark::detail

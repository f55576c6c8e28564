#include "daemon/lease_book.h"

#include <thread>

#include "base/json.h"
#include "base/text.h"
#include "joulemark/error.h"

namespace joulemark::detail::inline daemon_folder {

void LeaseBook::note(const std::string& key, const Entry& entry) {
  const std::lock_guard lock(mutex_);
  Entry& noted = entries_.try_emplace(key, entry).first->second;
  noted.watts = entry.watts;
  noted.megahertz = entry.megahertz;
}

void LeaseBook::remove(const std::string& key) {
  const std::lock_guard lock(mutex_);
  entries_.erase(key);
}

Json LeaseBook::list() const {
  const std::lock_guard lock(mutex_);
  Json listed = Json::array();
  for (const auto& [key, entry] : entries_) {
    listed.push_back({{"gpu", key},
                      {"id", ids_.contains(key) ? ids_.at(key) : key},
                      {"process", entry.process},
                      {"user", entry.user},
                      {"seconds", seconds(now() - entry.since)},
                      {"watts", or_null(entry.watts)},
                      {"megahertz", or_null(entry.megahertz)}});
  }
  return {{"leases", listed}};
}

void LeaseBook::revoke(const std::string& key) {
  {
    const std::lock_guard lock(mutex_);
    const auto entry = entries_.find(key);
    if (entry == entries_.end())
      throw Error(text("nobody holds {}", key), "See `joulemark leases`");
    entry->second.revoked = true;
  }
  for (const Nanos deadline = now() + 10s; is_revoked(key); std::this_thread::sleep_for(20ms)) {
    if (now() > deadline)
      throw Error(text("the driver of {} does not answer", key), "The lease ends once it does");
  }
}

bool LeaseBook::is_revoked(const std::string& key) const {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(key);
  return entry != entries_.end() && entry->second.revoked;
}

}  // namespace joulemark::detail::inline daemon_folder

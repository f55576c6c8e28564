#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/json_fwd.h"
#include "base/time.h"

namespace joulemark::detail::inline daemon_folder {

/// Who holds which GPU, for an administrator. Any thread may call it.
class LeaseBook {
 public:
  /// `ids` are the GPUs' short names, such as "gpu:0", by their keys.
  explicit LeaseBook(std::map<std::string, std::string> ids = {}) : ids_(std::move(ids)) {}

  struct Entry {
    int process = 0;
    unsigned user = 0;
    Nanos since = now();
    std::optional<int> watts;  ///< These two are what it has set.
    std::optional<int> megahertz;
    bool revoked = false;
  };

  /// Keeps the time and any revocation of the entry that is there.
  void note(const std::string& key, const Entry& entry);
  void remove(const std::string& key);
  [[nodiscard]] Json list() const;

  /// The holder's conversation sees that, and lets go. Returns once it has. Throws Error.
  void revoke(const std::string& key);
  [[nodiscard]] bool is_revoked(const std::string& key) const;

 private:
  const std::map<std::string, std::string> ids_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace joulemark::detail::inline daemon_folder

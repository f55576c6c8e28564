#pragma once

#include <functional>
#include <set>

#include "base/time.h"
#include "devices/control.h"
#include "devices/discovery.h"

namespace joulemark::detail::inline daemon_folder {

/// Restores what the holders of leases have abandoned. Each failure is logged once.
class Caretaker {
 public:
  Caretaker(Inventory inventory, Path journals, std::function<void(const std::string&)> log)
      : inventory_(std::move(inventory)), journals_(std::move(journals)), log_(std::move(log)) {}

  /// Of the GPU with that key. Returns false if it is to be tried again.
  bool restore(const std::string& key);
  void restore_all();

 private:
  std::shared_ptr<GpuControl> control_of(const std::string& key);

  Inventory inventory_;
  Nanos looked_ = now();
  Path journals_;
  std::function<void(const std::string&)> log_;
  std::set<std::string> said_;
};

}  // namespace joulemark::detail::inline daemon_folder

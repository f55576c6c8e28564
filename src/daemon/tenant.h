#pragma once

#include "daemon/conversation.h"
#include "daemon/lease.h"
#include "wire/protocol.h"

namespace joulemark::detail::inline daemon_folder {

/// One client's leases, and the rules for what it gets. Its functions throw Error.
class Tenant {
 public:
  Tenant(const Service& service, const Peer& peer) : service_(service), peer_(peer) {}

  [[nodiscard]] bool holds_leases() const { return !leases_.empty(); }
  [[nodiscard]] Json ranges_of(const std::string& key) const;
  /// Takes the lease if it is new. Returns the answer.
  Json change(const Request& request, const File& proof);
  void let_go(const std::string& key);

  /// These two log their errors. The first is for a few times a second. It lifts the settings of a
  /// client that is stopped, and ends the leases that it may no longer have.
  void review();
  void end();

 private:
  [[nodiscard]] const std::shared_ptr<GpuControl>& gpu_named(const std::string& key) const;
  [[nodiscard]] int found_watts(const GpuControl& gpu) const;
  [[nodiscard]] Range watts_of(const GpuControl& gpu) const;
  [[nodiscard]] std::optional<Range> clocks_of(const GpuControl& gpu) const;
  [[nodiscard]] std::optional<Error> objection_to(const GpuControl& gpu) const;
  void lock_clock(Lease& lease, const GpuControl& gpu, int megahertz);
  void note(const GpuControl& gpu, const Lease& lease) const;
  void review(const std::string& key);
  [[nodiscard]] std::string who() const;

  const Service& service_;
  Peer peer_;
  std::map<std::string, Lease> leases_;
  std::map<std::string, Error> ended_;  ///< Why a lease was taken away.
  std::set<std::string> had_clock_;
};

}  // namespace joulemark::detail::inline daemon_folder

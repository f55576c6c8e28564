#pragma once

#include "model/request.h"

namespace joulemark::detail::inline meter_folder {

/// Stores a request among this process's marks, at each of its stages. So a recording also knows
/// of those that never ended. It does nothing when nothing records.
class LiveRequest {
 public:
  /// It starts now.
  LiveRequest(std::string id, std::string model, const RequestTokens& tokens);

  /// Only the first call counts.
  void first_token();
  /// It takes what is known by now.
  void end(RequestState state, std::string id, std::string model, const RequestTokens& tokens);

  /// Unique among the processes of a machine.
  [[nodiscard]] std::uint64_t key() const { return request_.key; }

 private:
  void store() const;

  ServedRequest request_;
};

}  // namespace joulemark::detail::inline meter_folder

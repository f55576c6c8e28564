#pragma once

#include "base/json_fwd.h"
#include "commands.h"
#include "meter/session.h"
#include "record/child.h"

namespace joulemark::cli {

/// What goes on beside a measured command. Its functions are called in this order.
class Companion {
 public:
  virtual ~Companion() = default;
  [[nodiscard]] virtual bool needs_windows() const { return false; }
  /// Before the command is started.
  virtual void prepare(const detail::Selection& /*selection*/) {}
  /// Once it runs. It must not throw.
  virtual void begin(detail::Session& /*session*/) {}
  /// The session is not to be used after this.
  virtual void end() {}
  /// After the summary.
  virtual void report(detail::Json& /*result*/) {}
  virtual void draw(const detail::SignalGate& /*gate*/) {}
};

/// All of `run`. Returns its exit status.
int measure_command(const Arguments& arguments, const detail::SignalGate& gate,
                    Companion& companion);

}  // namespace joulemark::cli

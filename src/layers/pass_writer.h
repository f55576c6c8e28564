#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "mark/client.h"
#include "model/marks.h"

namespace joulemark::detail::inline layers_folder {

/// Writes a LayerTracker's marks, once their times are known, and once it is known whether their
/// pass was a warm-up. The model and the optimizer of such a pass become one region, without
/// layers.
class PassWriter {
 public:
  struct Label {
    std::string text;
    mark::Name name;
    bool is_step = false;  ///< At the top of the tree, it is the model or the optimizer.
    /// The generation and the thread for which its text was written. The client's own cache of
    /// names is too small for a large model.
    mutable std::pair<std::uint64_t, std::thread::id> written;
  };
  struct Mark {
    mark::Kind kind;
    const Label* label;
  };
  /// Marks that have one time.
  struct Move {
    std::vector<Mark> marks;
    std::uint64_t pass = 0;  ///< How many have begun, without evaluations.
    bool evaluates = false;
    bool comes_to_rest = false;
    bool ticked = false;    ///< A device will tell its time.
    std::int64_t time = 0;  ///< Zero for that of the move before.
  };

  /// Without a number of warm-up passes, the first is one if it is far slower than the second.
  explicit PassWriter(std::optional<std::uint64_t> warm_ups);

  const Label* label(const RegionName& name);

  /// A move that has the host's time.
  void add(const Move& move);
  /// A move that waits for `resolve`.
  void add_untimed(const Move& move) { untimed_.push_back(move); }
  /// Takes the times of the oldest ticks that have none yet.
  void resolve(const std::vector<std::int64_t>& times);
  /// Decides about the first pass now. That is no warm-up unless it is `comparable` to the second.
  void decide(bool comparable = true);

 private:
  void take(const Move& move, bool on_device);
  void write(const Move& move, bool on_device);
  /// For how long the held pass of that number was in the model or the optimizer.
  [[nodiscard]] Nanos busy_in(std::uint64_t pass) const;

  std::map<std::string, Label> labels_;
  const Label* model_ = label({model_phase, model_phase});
  const Label* warm_up_ = label({warm_up_phase, warm_up_phase});
  std::optional<std::uint64_t> warm_ups_;

  std::deque<Move> untimed_;
  std::size_t timed_ = 0;                    ///< How many of those have their time.
  std::vector<std::pair<Move, bool>> held_;  ///< Until `warm_ups_` is known.
  std::vector<const Label*> open_;
  bool hiding_ = false;  ///< The warm-up's region stands in for those that are open.
  std::int64_t last_time_ = 0;
};

}  // namespace joulemark::detail::inline layers_folder

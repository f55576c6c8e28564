#pragma once

// Turns a framework's hooks into marks. At each moment, training is at one position in a tree:
//
//   model / forward | evaluate | prefill | decode | loss | backward | recompute / module / ...
//   data | preprocess | optimizer | save | load / ...
//
// Moving from one position to another ends and begins the regions in between, all at one time. So
// they always nest, and leave no slivers. The caller serializes all calls, as Python's lock does.

#include <array>
#include <functional>
#include <memory>
#include <set>
#include <thread>

#include "base/process.h"
#include "layers/pass_writer.h"
#include "model/marks.h"

namespace joulemark::detail::inline layers_folder {

class LayerTracker {
 public:
  struct Frame;
  using Position = std::shared_ptr<Frame>;

  /// `warm_ups` is as for PassWriter.
  explicit LayerTracker(std::optional<std::uint64_t> warm_ups);

  /// Without a `tick`, marks have the host's time. With one, each move calls it, and its marks wait
  /// for the writer to be told when a device reached that tick. Pause and resolve first.
  void use_clock(std::function<void()> tick) { tick_ = std::move(tick); }
  /// Ends all regions, which the next move resumes.
  void pause() { move_to(nullptr); }
  /// Whether no module runs.
  [[nodiscard]] bool between_passes() const { return calls_.empty(); }
  /// Whether a module of the model runs. A loss may call the model, so they can differ.
  [[nodiscard]] bool within_model() const { return model_call() != nullptr; }
  /// Whether a call of the module neither begins nor ends a pass or a loss.
  [[nodiscard]] bool is_inner(std::size_t module) const;
  [[nodiscard]] bool recomputes() const;

  /// Returns the number by which to enter it.
  std::size_t add_module(const std::string& name, const std::string& type, bool is_loss);
  /// Says that `sequence` runs nothing but its parts, one after another, and that this is one. Its
  /// call there then lasts until the next begins, and need not be left.
  void set_part_of(std::size_t module, std::size_t sequence) {
    modules_.at(module).sequence = sequence;
  }
  [[nodiscard]] bool was_seen(std::size_t module) const {
    return modules_.at(module).last_call != nullptr;
  }

  /// `sequence` is the number that the next node of the autograd graph will get. A second call of
  /// the outermost module shows that an interrupt ended the first, unless it is `recursive`.
  /// Returns whether the call must be left.
  bool enter(std::size_t module, std::uint64_t sequence, bool in_backward, bool recursive);
  /// Returns whether that was the outermost call, whose nodes can now be asked for.
  bool leave(std::size_t module, std::uint64_t sequence);

  /// The first number of the nodes that the outermost call that just ended made, and their count.
  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> nodes_made() const;
  /// Where the backward pass is while it runs one of those. Ask from the last made to the first.
  const Position& owner(std::uint64_t node);
  /// Returns whether that begins a backward pass, after which `end_backward` is due.
  bool reach(const Position& position);
  /// The nodes that follow belong to no module, until the next that is reached.
  void leave_graph();
  void end_backward();

  /// Between these two, which nest, a module's first pass is a prefill, and its later ones decode.
  void begin_generating();
  void end_generating();

  /// Whether the next passes, and their losses, evaluate a model that is being trained.
  void set_evaluating(bool evaluating) { evaluating_ = evaluating; }

  /// Activities nest. One that is sure to be ended `hosts_passes`: it may call the model. For
  /// another, such a call shows that an exception has ended it.
  void begin_activity(const std::string& phase, bool hosts_passes);
  void end_activity(const std::string& phase);

  PassWriter& writer() { return writer_; }

  /// Ends all that is open, and from then on ignores all but its writer.
  void close();

 private:
  using Label = PassWriter::Label;
  enum Pass : std::uint8_t { plain, evaluate, prefill, decode };
  struct Module {
    std::array<const Label*, 4> forward{};  ///< By Pass.
    const Label* backward = nullptr;
    const Label* recompute = nullptr;
    bool is_loss = false;
    Position last_call;
    std::optional<std::size_t> sequence;
  };
  struct Call {
    std::size_t module = 0;
    Position frame;
    Position owner;        ///< Of its nodes: itself, or the call that it recomputes.
    bool is_part = false;  ///< Of the sequence that called it.
  };
  struct Activity {
    Position frame;
    bool hosts_passes = false;
  };

  const Label* activity_label(const std::string& phase);
  Position wrapper(const char* phase, const Position& parent);
  [[nodiscard]] const Call* model_call() const;
  /// If its sequence is what calls it, ends the part before it, and returns true.
  bool follow_in_sequence(std::size_t module);
  void choose_pass(std::size_t module, bool in_backward);
  const Position& begin_pass(std::size_t module);
  const Position& backward_of(const Position& call);
  [[nodiscard]] Position resting_position() const;
  [[nodiscard]] bool is_foreign_thread() const;
  /// Without `now`, it happens at the time of the move before.
  void move_to(const Position& target, bool now = true);
  /// Ends what an exception left open, at the last moment at which it was known to run.
  void abandon();

  std::function<void()> tick_;
  PassWriter writer_;
  std::map<std::string, const Label*, std::less<>> activity_labels_;
  std::vector<Module> modules_;
  Position model_, loss_, backward_, recompute_;
  std::array<Position, 4> forward_;  ///< By Pass.
  Pass pass_ = plain;
  std::uint64_t passes_ = 0;
  std::size_t first_module_ = 0;
  bool evaluating_ = false;
  int generating_ = 0;
  std::size_t generating_depth_ = 0;  ///< The calls that were open when it began.
  std::set<std::size_t> prefilled_;   ///< The modules that have begun a pass of this generation.

  Position position_;
  std::vector<Call> calls_;
  std::vector<Activity> activities_;
  bool in_backward_ = false;
  Position interrupted_;  ///< Where the backward pass was when recomputing began.
  /// From which node on each call was the innermost, in the latest outermost call.
  std::vector<std::pair<std::uint64_t, Position>> stretches_;
  std::thread::id thread_ = std::this_thread::get_id();
  OwningProcess process_;
  bool closed_ = false;

  PassWriter::Move move_;  ///< Kept for its memory.
};

}  // namespace joulemark::detail::inline layers_folder

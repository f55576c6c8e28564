#include "layers/tracker.h"

#include <algorithm>
#include <utility>

namespace joulemark::detail::inline layers_folder {

struct LayerTracker::Frame {
  const Label* label = nullptr;
  Position parent;
  std::size_t depth = 1;
  const Label* backward_label = nullptr;
  Position backward;
  bool begun = false;  ///< Coming back to it resumes the same call.

  static Position under(const Position& parent, const Label* label,
                        const Label* backward_label = nullptr) {
    return std::make_shared<Frame>(
        Frame{label, parent, parent ? parent->depth + 1 : 1, backward_label});
  }
};

LayerTracker::LayerTracker(std::optional<std::uint64_t> warm_ups) : writer_(warm_ups) {
  model_ = wrapper(model_phase, nullptr);
  forward_ = {wrapper("forward", model_), wrapper("evaluate", model_), wrapper("prefill", model_),
              wrapper("decode", model_)};
  loss_ = wrapper("loss", model_);
  recompute_ = wrapper("recompute", model_);
  loss_->backward = backward_ = wrapper("backward", model_);
  for (const Position& pass : forward_) pass->backward = backward_;
}

const LayerTracker::Label* LayerTracker::activity_label(const std::string& phase) {
  const Label*& named = activity_labels_[phase];
  if (named == nullptr) named = writer_.label({phase, phase});
  return named;
}

LayerTracker::Position LayerTracker::wrapper(const char* phase, const Position& parent) {
  return Frame::under(parent, writer_.label({phase, phase}));
}

std::size_t LayerTracker::add_module(const std::string& name, const std::string& type,
                                     bool is_loss) {
  const auto in_pass = [&](const char* phase) {
    return writer_.label({name, is_loss ? "loss" : phase, type});
  };
  modules_.push_back({{in_pass("forward"), writer_.label({name, "evaluate", type}),
                       in_pass("prefill"), in_pass("decode")},
                      writer_.label({name, "backward", type}),
                      writer_.label({name, "recompute", type}),
                      is_loss});
  return modules_.size() - 1;
}

bool LayerTracker::is_foreign_thread() const {
  return closed_ || std::this_thread::get_id() != thread_;
}

LayerTracker::Position LayerTracker::resting_position() const {
  return activities_.empty() ? nullptr : activities_.back().frame;
}

const LayerTracker::Call* LayerTracker::model_call() const {
  const auto call = std::ranges::find_if(
      calls_, [&](const Call& open) { return !modules_[open.module].is_loss; });
  return call == calls_.end() ? nullptr : &*call;
}

bool LayerTracker::is_inner(std::size_t module) const {
  if (calls_.empty() || calls_.front().module == module) return false;
  const Call* model = model_call();
  return modules_[module].is_loss || (model != nullptr && model->module != module);
}

bool LayerTracker::recomputes() const {
  return !calls_.empty() && calls_.front().frame->parent == recompute_;
}

void LayerTracker::abandon() {
  calls_.clear();
  in_backward_ = false;
  interrupted_.reset();
  std::erase_if(activities_, [](const Activity& activity) { return !activity.hosts_passes; });
  move_to(resting_position(), false);
}

void LayerTracker::begin_generating() {
  if (generating_++ > 0) return;
  generating_depth_ = calls_.size();
  prefilled_.clear();
}

void LayerTracker::end_generating() { --generating_; }

const LayerTracker::Position& LayerTracker::begin_pass(std::size_t module) {
  if (pass_ != evaluate) {
    if (++passes_ == 1) first_module_ = module;
    if (passes_ <= 2 && (pass_ != plain || module != first_module_)) writer_.decide(false);
  }
  forward_.at(pass_)->begun = model_->begun = false;
  return forward_.at(pass_);
}

void LayerTracker::choose_pass(std::size_t module, bool in_backward) {
  if (generating_ == 0 && !in_backward && !within_model()) pass_ = evaluating_ ? evaluate : plain;
  // An encoder has a pass of its own, before the one that gives the first token.
  if (generating_ > 0 && calls_.size() <= generating_depth_)
    pass_ = prefilled_.insert(module).second ? prefill : decode;
}

bool LayerTracker::follow_in_sequence(std::size_t module) {
  for (auto call = calls_.rbegin(); call != calls_.rend(); ++call) {
    if (call->module == modules_[module].sequence) {
      calls_.erase(call.base(), calls_.end());
      return true;
    }
    if (!call->is_part) break;
  }
  return false;
}

bool LayerTracker::enter(std::size_t module, std::uint64_t sequence, bool in_backward,
                         bool recursive) {
  if (closed_ || (is_foreign_thread() && !in_backward && (!calls_.empty() || in_backward_)))
    return true;
  Module& entered = modules_.at(module);
  // An interrupt skips the hooks that would have ended the last pass.
  const bool stale =
      calls_.empty() ? in_backward_ || (!activities_.empty() && !activities_.back().hosts_passes)
                     : calls_.front().module == module && !recursive;
  if (stale && !in_backward) abandon();
  const bool is_part = follow_in_sequence(module);
  choose_pass(module, in_backward);
  Position parent = calls_.empty() ? nullptr : calls_.back().frame;
  if (!parent) {
    stretches_.clear();
    parent = in_backward ? recompute_ : entered.is_loss ? loss_ : begin_pass(module);
    parent->begun = false;
    if (in_backward) interrupted_ = position_;
    if (!in_backward) thread_ = std::this_thread::get_id();
  } else if (!in_backward && !entered.is_loss && !within_model()) {
    parent = begin_pass(module);
  }
  const Position frame = Frame::under(
      parent, in_backward ? entered.recompute : entered.forward.at(pass_), entered.backward);
  if (!in_backward) entered.last_call = frame;
  calls_.push_back({module, frame, entered.last_call, is_part});
  stretches_.emplace_back(sequence, entered.last_call);
  move_to(frame);
  return !is_part;
}

bool LayerTracker::leave(std::size_t module, std::uint64_t sequence) {
  if (calls_.empty()) return false;
  const bool recomputing = recomputes();
  if (is_foreign_thread() && !recomputing) return false;
  const auto call = std::ranges::find(calls_.rbegin(), calls_.rend(), module, &Call::module);
  if (call == calls_.rend()) return false;
  calls_.erase(call.base() - 1, calls_.end());
  stretches_.emplace_back(sequence, calls_.empty() ? nullptr : calls_.back().owner);
  if (!calls_.empty()) {
    move_to(calls_.back().frame);
    return false;
  }
  move_to(recomputing ? std::exchange(interrupted_, nullptr) : resting_position());
  return true;
}

std::pair<std::uint64_t, std::uint64_t> LayerTracker::nodes_made() const {
  if (stretches_.empty()) return {};
  const std::uint64_t first = stretches_.front().first;
  return {first, std::max(stretches_.back().first, first) - first};
}

const LayerTracker::Position& LayerTracker::backward_of(const Position& call) {
  if (!call->backward)
    call->backward = Frame::under(backward_of(call->parent), call->backward_label);
  return call->backward;
}

const LayerTracker::Position& LayerTracker::owner(std::uint64_t node) {
  while (stretches_.size() > 1 && (stretches_.back().first > node || !stretches_.back().second))
    stretches_.pop_back();
  return backward_of(stretches_.back().second);
}

bool LayerTracker::reach(const Position& position) {
  // A module that takes gradients in its own forward pass spends them as its own.
  if (closed_ || !calls_.empty()) return false;
  const bool first = !std::exchange(in_backward_, true);
  if (first) backward_->begun = false;
  move_to(position);
  return first;
}

void LayerTracker::leave_graph() {
  if (!closed_ && in_backward_ && calls_.empty()) move_to(resting_position());
}

void LayerTracker::end_backward() {
  if (closed_ || !std::exchange(in_backward_, false)) return;
  calls_.clear();
  move_to(resting_position());
}

void LayerTracker::begin_activity(const std::string& phase, bool hosts_passes) {
  // A loader's forked workers, and threads that prefetch, are beside the training and not in it.
  if (is_foreign_thread() || process_.inherited()) return;
  const Label* named = activity_label(phase);
  const bool stale = !activities_.empty() && !activities_.back().hosts_passes &&
                     activities_.back().frame->label == named;
  if (stale || (calls_.empty() && in_backward_)) abandon();
  if (!calls_.empty()) return;
  activities_.push_back({Frame::under(resting_position(), named), hosts_passes});
  move_to(activities_.back().frame);
}

void LayerTracker::end_activity(const std::string& phase) {
  if (is_foreign_thread() || process_.inherited() || !calls_.empty()) return;
  const Label* named = activity_label(phase);
  const auto activity = std::ranges::find(activities_.rbegin(), activities_.rend(), named,
                                          [](const Activity& open) { return open.frame->label; });
  if (activity == activities_.rend()) return;
  activities_.erase(activity.base() - 1, activities_.end());
  in_backward_ = false;
  move_to(resting_position());
}

void LayerTracker::close() {
  if (closed_) return;
  const bool failed =
      !calls_.empty() || in_backward_ || (!activities_.empty() && !activities_.back().hosts_passes);
  calls_.clear();
  move_to(nullptr, !failed);
  closed_ = true;
}

void LayerTracker::move_to(const Position& target, bool now) {
  if (target == position_) return;
  std::vector<PassWriter::Mark>& marks = move_.marks;
  marks.clear();
  const auto depth = [](const Frame* frame) { return frame != nullptr ? frame->depth : 0; };
  std::size_t ends = 0;
  for (Frame *from = position_.get(), *to = target.get(); from != to;) {
    // Ends go from the inside out, and begins from the outside in.
    const auto place = marks.begin() + static_cast<std::ptrdiff_t>(ends);
    if (from != nullptr && depth(from) >= depth(to)) {
      marks.insert(place, {mark::Kind::end, from->label});
      ++ends;
      from = from->parent.get();
    } else if (to != nullptr) {
      marks.insert(place, {std::exchange(to->begun, true) ? mark::Kind::resume : mark::Kind::begin,
                           to->label});
      to = to->parent.get();
    }
  }
  position_ = target;
  move_.pass = passes_;
  move_.evaluates = pass_ == evaluate;
  move_.comes_to_rest = !target;
  move_.ticked = now && tick_;
  move_.time = now && !tick_ ? detail::now().count() : 0;
  if (!tick_) return writer_.add(move_);
  // The tick comes last, because it may let another thread in.
  writer_.add_untimed(move_);
  if (now) tick_();
}

}  // namespace joulemark::detail::inline layers_folder

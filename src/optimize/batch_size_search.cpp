#include "base/errors.h"
#include "base/text.h"
#include "optimize/size_choice.h"

namespace joulemark::optimize {

BatchSizeSearch::BatchSizeSearch(BatchSizeOptions options)
    : options_(detail::checked(std::move(options))) {}

Trial BatchSizeSearch::ask() {
  detail::StudyState state{.results = results_, .reached = reached_};
  for (const auto& entry : running_) state.running.push_back(entry.second.batch_size);
  ++asked_;
  return running_[asked_] = detail::next_trial(options_, state, asked_);
}

void BatchSizeSearch::tell(const Trial& trial, const TrialResult& result) {
  detail::check(result);
  const auto found = running_.find(trial.id);
  const Trial asked = found == running_.end() ? trial : found->second;
  cancel(trial);
  results_.emplace_back(asked, result);
  if (std::ssize(results_) > options_.window) results_.pop_front();
  if (result.reached) ++reached_;
}

void BatchSizeSearch::cancel(const Trial& trial) {
  if (running_.erase(trial.id) == 0)
    throw detail::UsageError(detail::text("trial {} is not running", trial.id),
                             "Tell of each trial from ask() once");
}

std::optional<int> BatchSizeSearch::best() const { return detail::best_size(options_, results_); }

}  // namespace joulemark::optimize

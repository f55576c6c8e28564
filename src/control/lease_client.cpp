#include "control/lease_client.h"

#include <fcntl.h>
#include <cmath>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"

namespace joulemark::detail::inline control_folder {

LeaseClient::LeaseClient(std::vector<std::shared_ptr<GpuControl>> gpus, Knob knob,
                         const TuningHost& host)
    : gpus_(std::move(gpus)), knob_(knob), start_guardian_(host.start_guardian) {
  std::optional<Error> refusal;
  try {
    from_daemon_ = true;
    take_from(Link(daemon_socket()));
    return;
  } catch (const SystemError& error) {
    if (error.code() != ENOENT) refusal = error;
  } catch (const Error& error) {
    refusal = error;
  }
  try {
    from_daemon_ = false;
    take_from(Link(start_guardian_()));
  } catch (const Error&) {
    if (refusal) throw Error(*refusal);  // Where there is a daemon, the remedy lies with it.
    throw;
  }
  watching_guardian_ = host.clock->repeat(
      [this] {
        const std::lock_guard lock(mutex_);
        replace_lost_guardian();
        return 1s;
      },
      100ms);
}

nlohmann::json LeaseClient::ask(Request::Verb verb, std::size_t gpu, int amount) {
  if (lost_guardian_)
    throw Error("the process that guarded the GPUs' settings was ended", "The settings go back");
  if (!link_) throw Error("the GPUs have been released", "Take them again");
  const Path path = verb != Request::Verb::release ? gpus_[gpu]->device_file() : Path();
  // A guardian first has to start the driver.
  return link_->ask({verb, gpus_[gpu]->key(), amount}, 60s,
                    path.empty() ? File() : File(path, O_RDWR));
}

nlohmann::json LeaseClient::insist(Request::Verb verb, std::size_t gpu, int amount) {
  try {
    return ask(verb, gpu, amount);
  } catch (const Error&) {
    if (!link_ || !link_->broken()) throw;
  }
  replace_lost_guardian();
  if (from_daemon_) link_ = Link(daemon_socket());  // It may have been restarted.
  return ask(verb, gpu, amount);
}

// Whoever takes a lease first restores what its last holder left. Nothing is set again, because
// what ended the guardian may be about to end the whole job.
void LeaseClient::replace_lost_guardian() {
  if (from_daemon_ || lost_guardian_ || !link_ || !link_->broken()) return;
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
    try {
      if (!link_ || link_->broken()) link_ = Link(start_guardian_());
      ask(Request::Verb::hold, gpu);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it goes on trying by itself.
    }
  }
  lost_guardian_ = link_ && !link_->broken();
  if (lost_guardian_) hang_up();
}

void LeaseClient::hang_up() {
  if (link_) link_->hang_up();
  link_.reset();
}

void LeaseClient::take_from(Link link) {
  link_ = std::move(link);
  grants_.clear();
  clocks_.clear();
  try {
    for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) grants_.push_back(take(gpu));
  } catch (const nlohmann::json::exception&) {
    throw Error("joulemarkd's answer makes no sense", "Check JOULEMARK_SOCKET");
  }
}

LeaseClient::Grant LeaseClient::take(std::size_t gpu) {
  ask(Request::Verb::hold, gpu);
  const auto ranges = ask(Request::Verb::range, gpu);
  if (knob_ == Knob::clock) clocks_.push_back(gpus_[gpu]->clocks());
  const auto& range = ranges.at(knob_ == Knob::limit ? "watts" : "megahertz");
  if (range.is_null() && !from_daemon_) {
    throw Error(
        "NVIDIA's driver cannot tell whether somebody has locked the clock, and tuning "
        "would undo such a lock",
        text("If the clock is not locked, allow tuning with JOULEMARK_CLOCKS={}-{}",
             clocks_.back().back(), clocks_.back().front()));
  }
  if (range.is_null()) {
    throw Error(text("joulemarkd grants no {}s here", noun_of(knob_)),
                text("An administrator can allow them with {}",
                     knob_ == Knob::limit ? "--watts" : "--clocks"));
  }
  if (knob_ == Knob::clock) return {0, range.at(0), range.at(1)};
  const Grant grant{ranges.at("found_watts"), range.at(0), range.at(1)};
  ask(Request::Verb::limit, gpu, grant.found);  // Only trying shows a permission.
  return grant;
}

std::vector<LeaseClient::Grant> LeaseClient::grants() const {
  const std::lock_guard lock(mutex_);
  return grants_;
}

void LeaseClient::watch_clocks() {
  const std::lock_guard lock(mutex_);
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
    const int megahertz = std::min(gpus_[gpu]->clock_state().megahertz, clocks_[gpu].front());
    grants_[gpu].found = std::max(grants_[gpu].found, megahertz);
  }
}

/// Nothing for a clock that is to be unlocked.
std::optional<int> LeaseClient::amount_for(std::size_t gpu) const {
  const auto [found, least, most] = grants_[gpu];
  if (knob_ == Knob::limit)
    return amount_ >= found || least > most ? found : std::clamp(amount_, least, most);
  // Unlocked, a GPU that stayed below its highest clock might go above where it was.
  if (amount_ == lifted && (found == clocks_[gpu].front() || found > most)) return std::nullopt;
  const int wanted = std::min({std::max(amount_, least), most, found});
  const auto supported = std::ranges::lower_bound(clocks_[gpu], wanted, std::greater{});
  return supported == clocks_[gpu].end() || *supported < least ? wanted : *supported;
}

void LeaseClient::set(int amount) {
  const std::lock_guard lock(mutex_);
  amount_ = amount;
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
    const auto nearest = amount_for(gpu);
    insist(knob_ == Knob::limit ? Request::Verb::limit
           : nearest            ? Request::Verb::clock
                                : Request::Verb::unlock,
           gpu, nearest.value_or(0));
  }
}

bool LeaseClient::stands() {
  const std::lock_guard lock(mutex_);
  bool all = true;
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
    const auto held = insist(Request::Verb::held, gpu);
    const int wanted = amount_for(gpu).value_or(0);
    if (knob_ == Knob::limit) {
      all = all && std::abs(gpus_[gpu]->limits().current.value - wanted) < 1;
    } else if (amount_ != lifted) {
      all = all && held.value("megahertz", nlohmann::json()) == wanted;
    }
  }
  return all;
}

void LeaseClient::release() {
  watching_guardian_.reset();
  const std::lock_guard lock(mutex_);
  std::optional<Error> failure;
  for (std::size_t gpu = 0; gpu < gpus_.size() && link_; ++gpu) {
    try {
      ask(Request::Verb::release, gpu);
    } catch (const Error& error) {
      failure = error;
    }
  }
  if (failure) replace_lost_guardian();
  const bool unanswered = link_ && link_->broken();
  hang_up();
  if (!failure || lost_guardian_) return;
  // A daemon that was told to end has restored them, and left.
  bool restored = unanswered && knob_ == Knob::limit;
  for (std::size_t gpu = 0; gpu < gpus_.size() && restored; ++gpu)
    restored = gpus_[gpu]->limits().current.value >= grants_[gpu].found;
  if (restored) return;
  throw Error(text("the {} is not restored yet: {}", noun_of(knob_), failure->cause()),
              unanswered ? "Run `joulemark restore`" : "It is tried again until it works");
}

}  // namespace joulemark::detail::inline control_folder

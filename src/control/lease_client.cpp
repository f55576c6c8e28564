#include "control/lease_client.h"

#include <fcntl.h>

#include <cmath>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"

namespace joulemark::detail::inline control_folder {

LeaseClient::LeaseClient(std::vector<std::shared_ptr<GpuControl>> gpus, Setting setting,
                         const std::function<File()>& start_guardian)
    : gpus_(std::move(gpus)), setting_(setting) {
  std::optional<Error> refusal;
  try {
    take_from(Link(daemon_socket()));
    from_daemon_ = true;
    return;
  } catch (const SystemError& error) {
    if (error.code() != ENOENT) refusal = error;
  } catch (const Error& error) {
    refusal = error;
  }
  try {
    take_from(Link(start_guardian()));
  } catch (const Error&) {
    if (refusal) throw Error(*refusal);  // Where there is a daemon, the remedy lies with it.
    throw;
  }
}

nlohmann::json LeaseClient::ask(Request::Verb verb, std::size_t gpu, int amount) {
  if (!link_) throw Error("the GPUs have been released", "Take them again");
  const Path path = verb != Request::Verb::release ? gpus_[gpu]->device_file() : Path();
  // A guardian first has to start the driver.
  return link_->ask({verb, gpus_[gpu]->key(), amount}, 60s,
                    path.empty() ? File() : File(path, O_RDWR));
}

void LeaseClient::take_from(Link link) {
  link_ = std::move(link);
  grants_.clear();
  try {
    for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
      ask(Request::Verb::hold, gpu);
      grants_.push_back(setting_ == Setting::limit ? take_limit(gpu) : take_clock(gpu));
    }
  } catch (const nlohmann::json::exception&) {
    throw Error("joulemarkd's answer makes no sense", "Check JOULEMARK_SOCKET");
  }
}

LeaseClient::Grant LeaseClient::take_limit(std::size_t gpu) {
  const auto range = ask(Request::Verb::range, gpu);
  const auto& watts = range.at("watts");
  if (watts.is_null())
    throw Error("joulemarkd grants no power limits here",
                "An administrator can allow them with --watts");
  const Grant grant{range.at("found_watts"), watts.at(0), watts.at(1)};
  ask(Request::Verb::limit, gpu, grant.found);  // Only trying shows a permission.
  return grant;
}

LeaseClient::Grant LeaseClient::take_clock(std::size_t gpu) {
  const auto megahertz = ask(Request::Verb::range, gpu).at("megahertz");
  const int highest = gpus_[gpu]->clocks().front();
  if (megahertz.is_null() || megahertz.at(1) < highest)
    throw Error(text("joulemarkd grants no clocks up to this GPU's highest, {} MHz", highest),
                "An administrator can allow them with --clocks");
  ask(Request::Verb::clock, gpu, highest);
  return {highest, megahertz.at(0), highest};
}

void LeaseClient::change(Request::Verb verb, std::size_t gpu, int amount) {
  try {
    ask(verb, gpu, amount);
  } catch (const Error&) {
    if (!from_daemon_ || !link_ || !link_->broken()) throw;
    link_ = Link(daemon_socket());  // It may have been restarted.
    ask(verb, gpu, amount);
  }
}

int LeaseClient::watts_for(std::size_t gpu) const {
  const auto [found, least, most] = grants_[gpu];
  if (limit_.value >= found || least > most) return found;
  return std::clamp(static_cast<int>(limit_.value), least, most);
}

void LeaseClient::set_limit(Watts limit) {
  limit_ = limit;
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu)
    change(Request::Verb::limit, gpu, watts_for(gpu));
}

void LeaseClient::set_clock(int megahertz) {
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) change(Request::Verb::clock, gpu, megahertz);
}

bool LeaseClient::limit_stands() const {
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
    if (std::abs(gpus_[gpu]->limits().current.value - watts_for(gpu)) >= 1) return false;
  }
  return true;
}

void LeaseClient::release() {
  for (std::size_t gpu = 0; gpu < gpus_.size() && link_; ++gpu) {
    try {
      ask(Request::Verb::release, gpu);
    } catch (const Error& error) {
      if (setting_ == Setting::clock) {
        link_.reset();
        throw Error("the clock may still be locked: " + error.cause(), "Run `joulemark restore`");
      }
      // One that was told to end has restored them, and left.
      if (link_ && link_->broken() && gpus_[gpu]->limits().current.value >= grants_[gpu].found)
        continue;
      link_.reset();
      throw Error("the power limit was not restored: " + error.cause(), "Run `joulemark restore`");
    }
  }
  link_.reset();
}

}  // namespace joulemark::detail::inline control_folder

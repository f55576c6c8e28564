#include "daemon/conversation.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "daemon/rate_limit.h"
#include "daemon/tenant.h"

namespace joulemark::detail::inline daemon_folder {
namespace {

constexpr Nanos longest_message_time = 5s;
/// Clients that measure ask at least every five seconds.
constexpr Nanos longest_silence = 60s;
constexpr Nanos review_period = 500ms;
/// Far more than a machine has, since the keys are the client's.
constexpr std::size_t most_keys = 1024;

Json answer(const Request& request, const File& proof, const Service& service, const Peer& peer,
            Tenant& tenant) {
  using enum Request::Verb;
  switch (request.verb) {
    case devices:
      return service.feed != nullptr ? service.feed->devices() : Json();
    case energy:
      return service.feed != nullptr ? service.feed->counts() : Json();
    case leases:
      return service.book->list();
    case range:
      return tenant.ranges_of(request.gpu);
    case release:
      tenant.let_go(request.gpu);
      return Json::object();
    case revoke:
      if (peer.user != 0 && peer.user != geteuid())
        throw Error("only root may revoke a lease", "Use sudo");
      service.book->revoke(request.gpu);
      return Json::object();
    default:
      return tenant.change(request, proof);
  }
}

bool has_died(const File& process) {
  pollfd watched{process.descriptor(), POLLIN, 0};
  return poll(&watched, 1, 0) > 0;
}

}  // namespace

std::optional<Range> Range::parse(const std::string& given, const char* what) {
  if (given == "none") return std::nullopt;
  const auto ends = split(given, '-');
  if (ends.size() != 2)
    throw UsageError(text("{} is {}", what, in_quotes(given)), "Write MIN-MAX, or none");
  const int least = parse_count(ends[0], what, 1, Range{}.most);
  return Range{least, parse_count(ends[1], what, least, Range{}.most)};
}

std::string refusal_line(const Error& error) {
  return dump({{"error", error.cause()}, {"remedy", error.remedy()}});
}

std::set<std::string> converse(LineSocket& socket, const Service& service, const Peer& peer) {
  std::set<std::string> keys;
  constexpr int pidfd_open_call = 434;  // On x86-64 and Arm alike. Older headers lack its name.
  const File process(static_cast<int>(syscall(pidfd_open_call, peer.process, 0)));
  if (!process && errno == ESRCH) return keys;
  Tenant tenant(service, peer);
  RateLimit requests(200, 50);
  Nanos deadline = now() + longest_message_time;
  for (Nanos review = now(); now() < deadline && !has_died(process);) {
    if (now() >= review) {
      tenant.review();
      review = now() + review_period;
    }
    if (!socket.await(tenant.holds_leases() ? review : deadline, process)) continue;
    const auto line = socket.read_line(longest_request, now() + longest_message_time);
    const auto request = line ? parse_request(*line) : std::nullopt;
    service.clock->sleep(requests.take(service.clock->time()));
    std::string reply;
    try {
      if (!request)
        throw Error("that is no request", "Use a joulemark that is not newer than joulemarkd");
      if (request->verb == Request::Verb::hold && keys.size() < most_keys)
        keys.insert(request->gpu);
      reply = dump(answer(*request, socket.take_file(), service, peer, tenant));
    } catch (const Error& error) {
      reply = refusal_line(error);
    }
    if (!socket.write_line(reply, now() + longest_message_time) || !request) break;
    // A client whose lease is taken away stays, so that it hears why, and does not take it again.
    deadline = tenant.holds_leases() ? latest_time : now() + longest_silence;
  }
  tenant.end();
  return keys;
}

}  // namespace joulemark::detail::inline daemon_folder

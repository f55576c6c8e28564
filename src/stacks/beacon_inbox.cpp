#include "stacks/beacon_inbox.h"

#include "base/text.h"
#include "devices/cuda_order.h"
#include "stacks/beacon_message.h"
#include "stacks/tool.h"

namespace joulemark::detail::inline stacks_folder {

std::vector<std::string> BeaconInbox::open(std::map<std::string, std::string> gpus) {
  constexpr const char* injection_variable = "CUDA_INJECTION64_PATH";
  const Path library = own_folder() / "libjoulemark_beacons.so";
  if (gpus.empty() || environment(injection_variable) || !path_exists(library)) return {};
  gpus_ = std::move(gpus);
  const std::string name = "joulemark-" + unique_suffix();
  const beacon::Address address(name.c_str());
  const int on = 1;
  socket_ = File(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (setsockopt(socket_.descriptor(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on) != 0 ||
      bind(socket_.descriptor(), address.get(), address.size) != 0)
    return {};
  return {text("{}={}", injection_variable, library.native()),
          text("{}={}", beacon::socket_variable, name)};
}

void BeaconInbox::collect(StackWriter& writer) {
  constexpr int most_at_once = 1000;
  for (int taken = 0; socket_ && taken < most_at_once; ++taken) {
    beacon::Message message{};
    iovec bytes{&message, sizeof message};
    // Room for the sender's id alone, so that nobody can pass us a descriptor.
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
    msghdr header{.msg_iov = &bytes,
                  .msg_iovlen = 1,
                  .msg_control = control.data(),
                  .msg_controllen = control.size()};
    if (recvmsg(socket_.descriptor(), &header, 0) < 0) return;
    ucred sender{};
    std::memcpy(&sender, control.data() + CMSG_LEN(0), sizeof sender);
    const auto gpu = gpus_.find(lower(uuid_text(message.uuid)));
    if (!senders_.contains(sender.pid) || gpu == gpus_.end() || message.count > message.work.size())
      continue;
    heard_.insert(sender.pid);
    std::vector<QueuedWork> all;
    for (const beacon::Work& work : std::span(message.work).first(message.count))
      all.push_back({Nanos(work.launched_from), Nanos(work.launched_until), Nanos(work.ran_from),
                     Nanos(work.ran_until)});
    writer.queued(sender.pid, gpu->second, all);
  }
}

}  // namespace joulemark::detail::inline stacks_folder

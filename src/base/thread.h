#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace joulemark::detail::inline base_folder {

/// Blocks every signal in this thread for as long as it lives.
class SignalBlock {
 public:
  SignalBlock() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  ~SignalBlock() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }
  SignalBlock(const SignalBlock&) = delete;
  SignalBlock& operator=(const SignalBlock&) = delete;

 private:
  sigset_t previous_{};
};

/// A thread that never takes a signal meant for the host program.
template <class Work>
std::thread background_thread(Work work) {
  const SignalBlock block;
  return std::thread([work = std::move(work)] {
    pthread_setname_np(pthread_self(), "joulemark");
    work();
  });
}

}  // namespace joulemark::detail::inline base_folder

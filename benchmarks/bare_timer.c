// The floor for any sampler: wakes every argv[1] milliseconds, and does nothing.

#define _POSIX_C_SOURCE 200809L  // NOLINT(bugprone-reserved-identifier)
#include <stdlib.h>
#include <time.h>

int main(int count, char** words) {
  const long step = count > 1 ? strtol(words[1], NULL, 10) * 1000000 : 0;
  if (step <= 0) return 2;
  struct timespec next;
  clock_gettime(CLOCK_MONOTONIC, &next);
  for (;;) {
    next.tv_sec += (next.tv_nsec + step) / 1000000000;
    next.tv_nsec = (next.tv_nsec + step) % 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
  }
}

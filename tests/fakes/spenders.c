/* spenders LOAD_FILE SECONDS sleep|spin: as spenders.py, in C. */

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int load;
static int sleeps;
static double truth[3];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_BOOTTIME, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double draw(double watts, double seconds) {
  const double change[] = {now(), watts};
  if (write(load, change, sizeof change) < 0) abort();
  if (sleeps) usleep((unsigned)(seconds * 1e6));
  while (now() < change[0] + seconds) {
  }
  return watts * (now() - change[0]);
}

__attribute__((noinline)) static void attend(void) { truth[0] += draw(290, 0.02); }
__attribute__((noinline)) static void read_batch(void) { truth[1] += draw(70, 0.15); }
__attribute__((noinline)) static void evaluate(void) { truth[2] += draw(140, 0.5); }

int main(int count, char** words) {
  if (count != 4) return 2;
  load = open(words[1], O_WRONLY | O_APPEND);
  sleeps = strcmp(words[3], "sleep") == 0;
  const double end = now() + strtod(words[2], NULL);
  for (int round = 0; now() < end; ++round) {
    for (int call = 0; call <= round % 3; ++call) attend();
    read_batch();
    if (round % 7 == 3) evaluate();
  }
  draw(50, 0);
  printf("{\"attend\": %f, \"read_batch\": %f, \"evaluate\": %f}\n", truth[0], truth[1], truth[2]);
  return 0;
}

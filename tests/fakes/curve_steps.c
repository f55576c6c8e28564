/* curve_steps STEPS LIMIT SECONDS WATTS...: marked steps on the fake GPU in ./gpu0, whose length
 * and power follow its limit. */

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "joulemark/mark.h"

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_BOOTTIME, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double limit(void) {
  char text[32] = "";
  FILE* file = fopen("gpu0/limit_watts", "r");
  if (file == NULL || fgets(text, sizeof text, file) == NULL) abort();
  fclose(file);
  return strtod(text, NULL);
}

int main(int count, char** words) {
  FILE* load = count > 4 ? fopen("gpu0/load", "a") : NULL;
  if (load == NULL) return 2;
  double due = now();
  for (long step = strtol(words[1], NULL, 10); step > 0; --step) {
    joulemark_begin("step");
    const double present = limit();
    int row = 2;
    while (row + 5 < count && strtod(words[row], NULL) != present) row += 3;
    const double change[] = {now(), strtod(words[row + 2], NULL)};
    fwrite(change, sizeof change, 1, load);
    fflush(load);
    due += strtod(words[row + 1], NULL);
    const struct timespec until = {(time_t)due, (long)(1e9 * (due - (double)(time_t)due))};
    clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &until, NULL);
    joulemark_end("step");
  }
  return fclose(load);
}

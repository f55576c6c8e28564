#ifndef JOULEMARK_MARK_H
#define JOULEMARK_MARK_H

/* Marks regions of code, for `joulemark run` or a Meter to attribute energy to.
 *
 * These functions do nothing when nothing records. They never fail, block or change errno, and any
 * thread or child process may call them, though not from a signal handler. Regions may nest and
 * overlap. Names are UTF-8, and only their first 1,000 bytes count. */

#ifdef __cplusplus
extern "C" {
#endif

__attribute__((visibility("default"))) void joulemark_begin(const char* name);

/* Ends the latest open region of this name: this thread's if it has one, and else another's. */
__attribute__((visibility("default"))) void joulemark_end(const char* name);

/* Adds an amount of work, such as ("tokens", 512), to this thread's latest open region. */
__attribute__((visibility("default"))) void joulemark_add_work(const char* unit, double amount);

#ifdef __cplusplus
}
#endif

#endif

/* Processes and time. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>
#include <time.h>

/* A wait status as a shell reports it: the exit code, or 128 plus the signal. */
int process_exit_code(int wait_status);
/* Waits for one child, and returns its exit code. */
int process_wait(pid_t pid);
/* Looks a program up as a shell does; a name with a slash is taken as it is. The caller frees it. NULL if none. */
char *process_find(const char *name, const char *search_path);
/* Closes every descriptor above standard error but those listed. Negative entries are ignored. */
void process_close_others(const int *keep, size_t count);
/* Opens /dev/null on each closed standard stream, whose number would otherwise go to the next file that is opened. */
void process_fill_streams(void);
/* Default handlers and an empty mask, as a new program expects. */
void process_reset_signals(void);
/* Ignores SIGTERM, SIGINT, SIGHUP and SIGPIPE, for a process that ends when its socket does. */
void process_ignore_ending_signals(void);
/* Lifts the soft limit on descriptors to the hard one. */
void process_raise_descriptor_limit(void);

/* Monotonic milliseconds. */
int64_t clock_ms(void);
/* The present, as a file that changed now would have it. */
struct timespec clock_of_files(void);
bool time_is_before(struct timespec left, struct timespec right);
/* The present as 2026-01-31T12:00:00.000Z. */
enum { TIMESTAMP_SIZE = 32 };
void clock_timestamp(char text[TIMESTAMP_SIZE]);

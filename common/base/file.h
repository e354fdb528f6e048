/* Whole-file input and output. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

/* Appends all that is left in `fd`, and refuses more than `limit` bytes. */
MUST_CHECK bool fd_read_all(int fd, size_t limit, struct buffer *content, struct error *error);
/* Reads exactly `length` bytes. False with errno 0 means that the input ended first. */
MUST_CHECK bool fd_read_exact(int fd, void *data, size_t length);
/* Writes everything, and waits if the descriptor is non-blocking. Sets errno. */
MUST_CHECK bool fd_write_all(int fd, const void *data, size_t length);
/* Whether one regular file begins with the whole of another. */
bool fd_starts_with(int fd, int start);
/* Where an open file lies, as /proc tells it, or NULL. The caller frees it. */
char *fd_path(int fd);
void fd_set_nonblocking(int fd);
/* A sealed anonymous file that holds `data`, positioned at its start; -1 on failure. */
int fd_from_memory(const void *data, size_t length, struct error *error);

/* Opens for reading. "fd:N" takes over a descriptor that the parent passed. -1 on failure. */
int file_open(const char *path, struct error *error);
/* Errors name the path. errno is EFBIG for a file over the limit. */
MUST_CHECK bool file_read(const char *path, size_t limit, struct buffer *content, struct error *error);
/* Atomic and durable: after a crash the file is the old one or the new one. */
MUST_CHECK bool file_replace(const char *path, const void *data, size_t length, mode_t mode, struct error *error);
/* One write to an existing kernel control file. Sets errno. */
MUST_CHECK bool file_poke(int folder, const char *name, const char *text);

/* Makes the folder and its missing parents. */
MUST_CHECK bool folder_make(const char *path, mode_t mode, struct error *error);
/* Removes a file or a whole tree, read-only folders too. It enters no symlink or mount. A missing one is fine. */
bool tree_remove(int folder, const char *name);

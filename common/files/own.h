/*
 * Marks, in a folder outside the workspace, of the files that a default `hide` glob leaves alone. A mark is for one
 * exact state of one file, so it lapses when the person changes that. Paths are relative to the workspace. The folder
 * also holds, for each session, the spans of time in which it wrote.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#define OWN_MARKS "/.sharness/own" /* where a sandbox that keeps them sees them */

/* By clock_of_files. */
struct span {
    struct timespec from, to;
    uint64_t path; /* the own_path_number of the one path that was written, or 0 */
};

/* Opens a session's file of spans, to read it or append to it; or -1. A writer holds a shared lock on it meanwhile. */
int own_open_spans(int marks, const char *session_id);
void own_remove_spans(int marks, const char *session_id);
/* From then until now. */
void own_note_span(int spans, struct timespec from, uint64_t path);
uint64_t own_path_number(const char *path);

/* `marks` may be -1, for none. */
bool own_is_marked(int marks, const char *path, const struct stat *file);
/* A `file` of mode 0 removes the mark. With NULL it fits any file for a moment, while the caller changes that. */
void own_mark(int marks, const char *path, const struct stat *file);

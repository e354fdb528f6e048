/*
 * A FUSE view is slow to read, so a read-only mount of the same folder may lie over it (see VIEW_BENEATH). The kernel
 * then reports each call that opens or changes a file. The sandbox's init repeats in the FUSE view those that would
 * change such a folder, or read one of its suspects (see suspects.h). A call that misleads init gains nothing that a
 * command lacks: if it passes it meets the read-only mount and its covers, and if it is repeated it meets sharness.fs.
 *
 * So a descriptor for writing lies on another file system than one for reading: fstat gives them different devices,
 * their locks do not exclude each other, and a reader keeps the old content once a draft has landed. stat does not show
 * an open draft's size, and statfs calls the workspace read-only. A program in the sandbox cannot use Landlock, install
 * a seccomp listener, or hide its memory from the others there.
 *
 * sharness.fs serves every call instead with "reads": "served", without the edge from app to bash, where the app may
 * not write all of /work, before Linux 5.19, with Yama's ptrace_scope above 1, and under another seccomp listener.
 */
#pragma once

#include "confine/view.h"

/* calls.c: those calls. Arguments count from 1, and 0 stands for none. */
struct call_name {
    unsigned char folder, path; /* without a path, `folder` is the file itself */
    enum { NAME_ITSELF, NAME_FOLLOWED, NAME_FOLLOWED_IF_ASKED } way;
};

struct call {
    int number;
    struct call_name names[2];
    unsigned char flags;     /* the AT_ flags, or those of an open */
    unsigned char data;      /* two times, or a link's target */
    unsigned char data_size; /* 0 for a text */
    enum { CALL_CHANGES, CALL_MAKES, CALL_RENAMES, CALL_LINKS, CALL_OPENS, CALL_ASKS, CALL_SETS_ATTRIBUTE } kind;
};

/* NULL if it is none of those. */
const struct call *call_find(int number);
/* From now on this process and its children report those calls to the returned descriptor. -1 on failure. */
int calls_report(void);
/* Whether that works here, and a parent may read its children's memory. */
bool calls_can_be_reported(void);

/* writes.c, for init. */
struct writes;
/* Keeps what it needs of a view that has been built. NULL if that has no such folder. */
struct writes *writes_new(const struct view *view, const struct list *hide);
/* Closes every descriptor but its own and `channel`, and answers the reports on a thread. */
MUST_CHECK bool writes_start(struct writes *writes, int listener, int channel);

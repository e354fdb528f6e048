/* What a program's file says that it needs in order to start. The file may come from a sandbox. */
#pragma once

#include "base/error.h"
#include "base/list.h"

enum { LIMIT_NEEDED_LIBRARIES = 1024, LIMIT_LIBRARY_FOLDERS = 256 };

/* It owns its texts. */
struct needs {
    char *loader;
    struct list libraries, folders; /* of an ELF file: DT_NEEDED, and DT_RUNPATH or DT_RPATH */
    struct list shebang;            /* of a script: the words after "#!" */
};

/* By the first bytes alone: a 64-bit ELF file that is no core dump. */
bool needs_is_elf(int fd);
/* Asks a reader that has only this file. `needs` starts zeroed. */
MUST_CHECK bool needs_find(int fd, struct needs *needs, struct error *error);
/* What that reader runs. It takes what it can make out, and one more than each limit at most. */
void needs_parse(int fd, struct needs *needs);
void needs_free(struct needs *needs);

/* The manifest file that a command works on. */
#pragma once

#include "base/options.h"
#include "manifest/edit.h"

struct manifest_file {
    const char *given, *workspace; /* --manifest and --workspace; each optional */
    struct list operands;          /* the file may be named here instead */
    char *path;
    const struct manifest *manifest;
};

/* clang-format off */
#define MANIFEST_FILE_FLAGS(file) {"manifest", .value = &(file).given}, {"workspace", .value = &(file).workspace}
/* clang-format on */
#define MANIFEST_FILE_USAGE "[FILE | --manifest FILE | --workspace DIR]"

/* Sets `path`: the file named, or else the one that sharness-session last used in the workspace. */
MUST_CHECK bool manifest_file_find(struct manifest_file *file, struct error *error);
/* Finds and loads it. Returns 0, or says what is wrong and returns the exit status. */
int manifest_file_load(struct manifest_file *file);
/* Parses the options, which include MANIFEST_FILE_FLAGS, and then does the same. */
int manifest_file_open(struct manifest_file *file, int argc, char **argv, const struct flag *flags);
void manifest_file_free(struct manifest_file *file);

#define AUTO_MANIFEST_FILE CLEANUP(manifest_file_free) struct manifest_file

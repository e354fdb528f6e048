#include "base/child.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/changes/changes.h"
#include "workspace/git/allowed.h"
#include "workspace/git/refs.h"
#include "workspace/git/settings.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define MOST_COMMITS "50"
#define LIMIT_DIFF_BYTES ((off_t)16 << 20) /* of either version */

const char *type_name(mode_t mode)
{
    return S_ISDIR(mode) ? "folder" : S_ISLNK(mode) ? "symlink" : "file";
}

void side_close(struct side *side)
{
    if (side->mode)
        fd_close(&side->content);
}

struct side side_at(const struct place *place)
{
    return (struct side){place->status.st_mode, place->status.st_mode ? place_open_content(place) : -1};
}

/* Tabs are kept. */
static void print_line(const char *prefix, const char *text, size_t length)
{
    fputs(prefix, stdout);
    for (const char *end = text + length, *tab; text < end; text = tab + 1) {
        tab = memchr(text, '\t', (size_t)(end - text));
        tab = tab ? tab : end;
        AUTO_FREE char *safe = text_printable(text, (size_t)(tab - text));
        printf("%s%s", safe, tab < end ? "\t" : "");
    }
    putchar('\n');
}

void print_lines(const char *prefix, const struct buffer *text)
{
    for (const char *at = buffer_text(text), *end = at + text->length, *stop; at < end; at = stop + 1) {
        stop = memchr(at, '\n', (size_t)(end - at));
        stop = stop ? stop : end;
        print_line(prefix, at, (size_t)(stop - at));
    }
}

void print_heading(const char *kind, const char *path, bool is_folder, const char *remark)
{
    AUTO_FREE char *line = text_format("%s %s%s%s%s%s", kind, path, is_folder ? "/" : "", remark ? "  (" : "",
                                       remark ? remark : "", remark ? ")" : "");
    AUTO_FREE char *safe = text_printable(line, strlen(line));
    puts(safe);
}

/* diff(1) gets two open files and an empty environment, so nothing in the workspace steers it. */
static bool run_diff(const char *path, int before, int after)
{
    AUTO_FREE char *program = process_find("diff", "/usr/bin:/bin");
    AUTO_FREE char *shown = text_printable(path, strlen(path));
    if (!program)
        return false;
    const int sides[] = {before, after};
    AUTO_LIST argv = {0};
    list_add(&argv, program);
    list_add(&argv, "-ua");
    for (int side = 0; side < 2; side++) {
        list_printf(&argv, sides[side] < 0 ? "--label=/dev/null" : "--label=%c/%s", 'a' + side, shown);
        list_printf(&argv, sides[side] < 0 ? "/dev/null" : "/proc/self/fd/%d", sides[side]);
    }
    AUTO_BUFFER output = {0};
    struct error error;
    const struct child diff = {argv.items, (char *[]){NULL}, .fds = sides, .fd_count = COUNT(sides)};
    int code = child_capture(diff, false, 8 * LIMIT_DIFF_BYTES, &output, &error);
    print_lines("", &output);
    if (code < 0)
        say("the diff of %s: %s", path, error.text);
    return code == 0 || code == 1;
}

/* Returns the descriptor for the diff, or -1 if a line has said all. */
static int describe_side(const struct side *side, const char *sign, bool *is_shown)
{
    char start[PATH_MAX];
    struct stat status;
    ssize_t length = side->mode && !S_ISDIR(side->mode) ? pread(side->content, start, sizeof start, 0) : 0;
    if (length < 0 || (length && fstat(side->content, &status) < 0))
        return *is_shown = false, -1;
    AUTO_FREE char *prefix = text_format("%ssymlink to ", sign);
    if (S_ISLNK(side->mode))
        print_line(prefix, start, (size_t)length);
    if (!S_ISREG(side->mode))
        return -1;
    /* A script with a NUL in it still runs, unless that is in its first line. */
    const char *line_end = memchr(start, '\n', (size_t)length);
    bool is_binary = length && memchr(start, '\0', line_end ? (size_t)(line_end - start) : (size_t)length) &&
                     status.st_size > (off_t)sizeof start;
    is_binary =
        (is_binary && start[0] != '#') || (length > 4 && memcmp(start, "\x89PNG", 4) == 0 && !(side->mode & EXEC_BITS));
    if (!length || (!is_binary && status.st_size <= LIMIT_DIFF_BYTES))
        return side->content;
    printf("%s%s of %lld bytes, not shown\n", sign, is_binary ? "binary file" : "file", (long long)status.st_size);
    return -1;
}

bool print_sides(const char *path, const struct side *before, const struct side *after)
{
    mode_t old = before->mode & ACCESSPERMS, new = after->mode &ACCESSPERMS;
    bool is_usual = before->mode && !S_ISLNK(before->mode) ? old == new : new == (S_ISDIR(after->mode) ? 0755 : 0644);
    if (after->mode && !S_ISLNK(after->mode) && !is_usual)
        printf("new mode %03o\n", new);
    bool is_shown = true;
    int first = describe_side(before, "-", &is_shown), second = describe_side(after, "+", &is_shown);
    fflush(stdout);
    if (is_shown && ((first < 0 && second < 0) || run_diff(path, first, second)))
        return true;
    say("cannot show %s: it is unreadable, or /usr/bin/diff is missing", path);
    return false;
}

void print_commits(const char *git_folder, const char *more_objects, const char *before, const char *after)
{
    if (!after || !git_is_object_name(after))
        return;
    AUTO_FREE char *objects = path_join(git_folder, "objects");
    AUTO_FREE char *shallow = path_join(git_folder, "shallow");
    AUTO_BUFFER revisions = {0};
    AUTO_BUFFER output = {0};
    AUTO(json_t) *refs = before && git_is_object_name(before) ? NULL : refs_read(git_folder);
    const char *name;
    json_t *value;
    buffer_printf(&revisions, "%s\n", after);
    if (before && git_is_object_name(before))
        buffer_printf(&revisions, "^%s\n", before);
    json_object_foreach (refs, name, value)
        if (git_is_object_name(json_string_value(value)) &&
            (more_objects || !text_equal(json_string_value(value), after)))
            buffer_printf(&revisions, "^%s\n", json_string_value(value));
    bool has_own = path_is_folder(objects);
    struct git_call call = {{has_own ? objects : more_objects, has_own ? more_objects : NULL, shallow},
                            .input = &revisions,
                            .output = &output};
    struct error error;
    settings_read_format(git_folder, &call.format);
    if (!GIT(&call, &error, "log", "--stdin", "--ignore-missing", "--max-count", MOST_COMMITS,
             "--format=commit %h by %an: %s", "--name-status", "--no-renames"))
        buffer_printf(&output, "its commits cannot be listed: %s\n", error.text);
    print_lines("  ", &output);
    buffer_free(&output);
    if (GIT(&call, &error, "rev-list", "--stdin", "--ignore-missing", "--count", "--skip", MOST_COMMITS) &&
        strtol(buffer_text(&output), NULL, 10))
        printf("  and %ld more commits\n", strtol(buffer_text(&output), NULL, 10));
}

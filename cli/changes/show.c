#include "base/child.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/changes/changes.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define LIMIT_DIFF_BYTES ((off_t)16 << 20) /* of either version */

static const char *const kind_names[] = {
    [STAGED_DELETED] = "deleted", [STAGED_ADDED] = "added", [STAGED_MODIFIED] = "modified"};

static const char *type_name(mode_t mode)
{
    return S_ISDIR(mode) ? "folder" : S_ISLNK(mode) ? "symlink" : "file";
}

/* A session chose these bytes, so none of them may reach the terminal as a control. Tabs are kept. */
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

static void print_lines(const struct buffer *text)
{
    for (const char *at = buffer_text(text), *end = at + text->length, *stop; at < end; at = stop + 1) {
        stop = memchr(at, '\n', (size_t)(end - at));
        stop = stop ? stop : end;
        print_line("", at, (size_t)(stop - at));
    }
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
    list_add(&argv, "-u");
    for (int side = 0; side < 2; side++) {
        list_printf(&argv, sides[side] < 0 ? "--label=/dev/null" : "--label=%c/%s", 'a' + side, shown);
        list_printf(&argv, sides[side] < 0 ? "/dev/null" : "/proc/self/fd/%d", sides[side]);
    }
    AUTO_BUFFER output = {0};
    struct error error;
    const struct child diff = {argv.items, (char *[]){NULL}, .fds = sides, .fd_count = COUNT(sides)};
    int code = child_capture(diff, false, 8 * LIMIT_DIFF_BYTES, &output, &error);
    print_lines(&output);
    if (code < 0)
        say("the diff of %s: %s", path, error.text);
    return code == 0 || code == 1;
}

/* Opens one version for the diff, or says in a line what it is. */
static int open_version(const struct place *place, const char *sign)
{
    AUTO_FREE char *target = S_ISLNK(place->status.st_mode) ? place_read_link(place) : NULL;
    AUTO_FREE char *prefix = text_format("%ssymlink to ", sign);
    if (target)
        print_line(prefix, target, strlen(target));
    return S_ISREG(place->status.st_mode) ? place_open(place, O_RDONLY) : -1;
}

static bool print_diff(const struct review *review, const struct staged *change)
{
    AUTO_PLACE(real);
    AUTO_PLACE(staged);
    if (S_ISDIR(change->mode) ||
        (change->kind != STAGED_ADDED && !areas_find(&review->stage.real, change->path, &real)) ||
        (change->kind != STAGED_DELETED && !stage_find(&review->stage, change->path, &staged)))
        return true;
    mode_t before_mode = real.status.st_mode, after_mode = staged.status.st_mode;
    if (S_ISREG(after_mode) && (before_mode ? before_mode != after_mode : after_mode & EXEC_BITS))
        printf("new mode %03o\n", after_mode & ACCESSPERMS);
    if (real.status.st_size > LIMIT_DIFF_BYTES || staged.status.st_size > LIMIT_DIFF_BYTES)
        return puts("too large to show") >= 0;
    AUTO_CLOSE int before = open_version(&real, "-");
    AUTO_CLOSE int after = open_version(&staged, "+");
    if (S_ISREG(after_mode) && after < 0)
        return false;
    return (before < 0 && after < 0) || run_diff(change->path, before, after);
}

static json_t *describe(const struct review *review, const struct staged *change)
{
    struct refusal refusal;
    return json_pack("{s:o, s:s, s:s, s:b, s:s?}", "path", json_text(change->path), "change", kind_names[change->kind],
                     "type", type_name(change->mode), "conflict", change->conflicts, "refused",
                     changes_admit(review, change, &refusal) ? NULL : refusal.rule);
}

static int print_json(const struct review *review)
{
    AUTO(json_t) *answer = must(json_pack("{s:i, s:[]}", "version", 1, "changes"));
    for (size_t i = 0; i < review->changes.count; i++)
        json_array_append_new(json_object_get(answer, "changes"), describe(review, &review->changes.items[i]));
    json_print(answer);
    return 0;
}

int changes_show(const struct review *review, bool as_json, bool names_only)
{
    if (as_json)
        return print_json(review);
    size_t in_git = 0;
    int status = 0;
    for (size_t i = 0; i < review->changes.count; i++) {
        const struct staged *change = &review->changes.items[i];
        struct refusal refusal;
        bool admitted = changes_admit(review, change, &refusal), is_git = path_in_git(change->path);
        if (is_git && admitted && !change->conflicts && strstr(change->path, "/objects/")) {
            in_git++;
            continue;
        }
        AUTO_FREE char *name = text_printable(change->path, strlen(change->path));
        printf("%s %s%s", kind_names[change->kind], name, S_ISDIR(change->mode) ? "/" : "");
        if (!admitted)
            printf("  (fs.%s will refuse it)", refusal.rule);
        puts(change->conflicts ? "  (you have changed it too)" : "");
        fflush(stdout);
        if (!names_only && !(is_git && admitted) && !print_diff(review, change)) {
            say("cannot show %s: it is unreadable, or /usr/bin/diff is missing", change->path);
            status = EXIT_CHECK_FAILED;
        }
    }
    if (in_git)
        printf("and %zu changes among git's objects\n", in_git);
    return status;
}

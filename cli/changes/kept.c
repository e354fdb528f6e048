/* What the store keeps: held changes, and the last session's. All of this runs in the enclosure, if there is a store.
 */
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/changes/changes.h"
#include "workspace/disk.h"
#include "workspace/store.h"
#include "workspace/undo/undo.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#define GAP ENCLOSED_STORE "/gap"
#define AWAITS_LAUNCH                                                                                                  \
    "a session ended before its git work was imported: any session here, such as `sharness-session true`, does that"

static const char *relative(const struct request_for_changes *request, const char *path)
{
    return path + (path_within(path, request->workspace) ? strlen(request->workspace) + 1 : 0);
}

static struct side side_of_version(const char *version)
{
    AUTO_FREE char *blob = version ? store_blob(ENCLOSED_STORE, version) : NULL;
    return (struct side){version_mode(version), blob ? disk_open(blob) : -1};
}

static struct side side_of_path(const char *path)
{
    AUTO_PLACE(place);
    return disk_find(path, &place) ? side_at(&place) : (struct side){0};
}

/* Returns whether its content is to be shown. */
static bool list(const struct request_for_changes *request, const char *state, const char *path, mode_t before,
                 mode_t after, const char *remark)
{
    const char *kind = !after ? "deleted" : before ? "modified" : "added";
    AUTO_FREE char *label = text_format("%s%s", text_equal(state, "held") ? "held: " : "", kind);
    if (request->as_json)
        json_array_append_new(request->listed,
                              json_pack("{s:o, s:s, s:s, s:b, s:n, s:s}", "path", json_text(relative(request, path)),
                                        "change", kind, "type", type_name(after ? after : before), "conflict",
                                        remark != NULL, "refused", "state", state));
    else
        print_heading(label, relative(request, path), S_ISDIR(after), remark);
    return !request->as_json && !request->names_only;
}

/* Calls `visit` for the latest held change of each path that was asked for. Returns how many there are. */
static size_t each_held(const struct request_for_changes *request,
                        bool (*visit)(const struct request_for_changes *, const struct held *), int *status)
{
    CLEANUP(held_list_free) struct held_list list = {0};
    size_t count = 0;
    if (request->store)
        held_load(ENCLOSED_STORE, &list);
    for (size_t i = 0; i < list.count; i++) {
        const struct held *held = &list.items[i];
        if (!paths_select(&request->paths, held->path) || (i && text_equal(held->path, held[-1].path)))
            continue;
        count++;
        *status = visit(request, held) ? *status : EXIT_CHECK_FAILED;
    }
    return count;
}

static bool show_held(const struct request_for_changes *request, const struct held *held)
{
    CLEANUP(side_close) struct side before = side_of_path(held->path);
    CLEANUP(side_close) struct side after = side_of_version(held->version);
    return !list(request, "held", held->path, before.mode, after.mode, NULL) ||
           print_sides(relative(request, held->path), &before, &after);
}

static void show_ref(void *context, const struct undo_ref *ref)
{
    const struct request_for_changes *request = context;
    AUTO_FREE char *path = path_join(ref->folder, ref->name);
    if (!paths_select(&request->paths, path) ||
        !list(request, "done", path, ref->before ? S_IFREG : 0, ref->after ? S_IFREG : 0, NULL))
        return;
    AUTO_BUFFER text = {0};
    buffer_printf(&text, "%s -> %s", ref->before ? ref->before : "none", ref->after ? ref->after : "none");
    print_lines("  ", &text);
    if (!text_starts(ref->name, "refs/remotes/"))
        print_commits(ref->folder, NULL, ref->before, ref->after);
}

static void show_git_file(void *context, const struct undo_ref *file)
{
    const struct request_for_changes *request = context;
    if (!paths_select(&request->paths, file->folder) ||
        !list(request, "done", file->folder, version_mode(file->before), file->after ? S_IFREG : 0, NULL))
        return;
    CLEANUP(side_close) struct side before = side_of_version(file->before);
    CLEANUP(side_close) struct side after = side_of_path(file->folder);
    print_sides(relative(request, file->folder), &before, &after);
}

static bool show_done(const struct request_for_changes *request, const struct undo_change *change)
{
    bool is_lost = change->before && text_ends(change->before, " unrecorded");
    bool is_as_left = snapshot_matches(change->path, change->after);
    const char *remark = change->is_persons ? "last changed outside the session"
                         : !is_as_left      ? "you have changed it since"
                         : is_lost          ? "its earlier content was not recorded"
                                            : NULL;
    if (!list(request, "done", change->path, version_mode(change->before), version_mode(change->after), remark) ||
        !change->after || is_lost || S_ISDIR(version_mode(change->after)))
        return true;
    CLEANUP(side_close) struct side before = side_of_version(change->before);
    CLEANUP(side_close) struct side after = side_of_path(change->path);
    return print_sides(relative(request, change->path), &before, &after);
}

/* The lock keeps a session that ends from dropping the blobs meanwhile. */
static bool open_view(const struct request_for_changes *request, const struct git_facts *git, struct undo_scope *scope,
                      struct undo_view *view)
{
    static struct list skipped;
    struct error error;
    if (!request->store)
        return true;
    list_add_once(&skipped, request->state);
    *scope = (struct undo_scope){request->workspace, git->subfolder, git->outside_folder ? git->nearest_folder : NULL,
                                 .skipped = &skipped};
    flock(open(ENCLOSED_STORE "/about", O_RDONLY | O_CLOEXEC), LOCK_EX);
    return undo_view_open(scope, &request->paths, view, &error) || report(&error, false);
}

/* Returns whether something has changed the workspace since, of which there is no record. */
static bool tell_of_gap(const struct undo_view *view)
{
    AUTO_BUFFER cause = {0};
    if (time_is_before(disk_status(GAP).st_mtim, undo_view_began(view)) || !disk_read(GAP, KIB, &cause))
        return false;
    say("the latest changes came from %s, and cannot be shown or undone", buffer_text(&cause));
    return true;
}

int kept_show(const void *context, const struct git_facts *git)
{
    const struct request_for_changes *request = context;
    CLEANUP(undo_view_free) struct undo_view view = {0};
    struct undo_scope scope;
    int status = request->has_stage || open_view(request, git, &scope, &view) ? 0 : EXIT_CHECK_FAILED;
    if (view.id && !request->as_json && !request->names_only)
        undo_view_fetch(&view, &request->paths, true);
    for (size_t i = 0; i < view.count; i++)
        if (paths_select(&request->paths, view.items[i].path) && !show_done(request, &view.items[i]))
            status = EXIT_CHECK_FAILED;
    undo_view_refs(&view, show_ref, (void *)request);
    undo_view_git_files(&view, show_git_file, (void *)request);
    size_t held = each_held(request, show_held, &status);
    if (request->as_json) {
        AUTO(json_t) *answer = json_pack("{s:i, s:O}", "version", 1, "changes", request->listed);
        return json_print(answer), status;
    }
    fflush(stdout);
    if (request->store && store_awaits_launch(ENCLOSED_STORE))
        say(AWAITS_LAUNCH);
    if (view.id) {
        tell_of_gap(&view);
        undo_view_introduce(&view);
        say("`sharness-ai undo [PATH]...` puts back what the session did. Files that git ignores are not recorded.");
    }
    if (held)
        say("`sharness-ai changes apply PATH...` puts a held change in place, and `changes discard` drops it");
    if (!view.id && !held && !request->has_stage)
        say("nothing is staged or held in %s, and no session's changes are recorded there", request->state);
    return status;
}

/* What is replaced or dropped is kept in this folder. */
static char *kept_folder;

/* With its earlier versions, of which it keeps copies. */
static void unshelve(const struct request_for_changes *request, const char *path)
{
    CLEANUP(held_list_free) struct held_list list = {0};
    held_load(ENCLOSED_STORE, &list);
    for (size_t i = 0, count = 0; i < list.count; i++) {
        const char *version = list.items[i].version;
        AUTO_FREE char *copy = text_format("%s/%s.~%zu~", kept_folder, relative(request, path), count);
        if (text_equal(list.items[i].path, path) &&
            (!count++ || !version || store_restore(ENCLOSED_STORE, version, copy)))
            shelf_remove(ENCLOSED_STORE, "held", path, version);
    }
}

static bool apply_held(const struct request_for_changes *request, const struct held *held)
{
    AUTO_FREE char *copy = path_join(kept_folder, relative(request, held->path));
    if (!shelf_add(ENCLOSED_STORE, "approved", held->path, held->version) ||
        (disk_status(held->path).st_mode && !disk_copy_tree(held->path, copy)) ||
        !store_restore(ENCLOSED_STORE, held->version, held->path))
        return say("cannot apply %s: %s", relative(request, held->path), strerror(errno)), false;
    unshelve(request, held->path);
    return say("applied %s", relative(request, held->path)), true;
}

static bool discard_held(const struct request_for_changes *request, const struct held *held)
{
    AUTO_FREE char *copy = path_join(kept_folder, relative(request, held->path));
    if (held->version && !store_restore(ENCLOSED_STORE, held->version, copy))
        return say("cannot keep a copy of %s: %s", relative(request, held->path), strerror(errno)), false;
    unshelve(request, held->path);
    return true;
}

static bool name_held(const struct request_for_changes *request, const struct held *held)
{
    AUTO_FREE char *word = text_shell_word(relative(request, held->path));
    return say("%s is protected, so it is applied only by name: `changes apply %s`", relative(request, held->path),
               word),
           false;
}

static int change_held(const struct request_for_changes *request,
                       bool (*visit)(const struct request_for_changes *, const struct held *), const char *what)
{
    int status = 0;
    AUTO_FREE char *folder = kept_folder = request->store ? store_name_kept(ENCLOSED_STORE) : NULL;
    if (!each_held(request, visit, &status)) {
        say("nothing%s is staged or held in %s; `launch --stage` starts a stage",
            request->operands.count ? " of that name" : "", request->state);
        status = request->operands.count ? EXIT_CHECK_FAILED : 0;
    } else if (disk_status(folder).st_mode) {
        say("what that %s is in %s%s", what, request->store, folder + strlen(ENCLOSED_STORE));
    }
    kept_folder = NULL;
    return status;
}

int kept_apply(const void *context, const struct git_facts *git)
{
    (void)git;
    const struct request_for_changes *request = context;
    return change_held(request, request->paths.count ? apply_held : name_held, "replaced");
}

int kept_discard(const void *request, const struct git_facts *git)
{
    (void)git;
    return change_held(request, discard_held, "dropped");
}

int kept_undo(const void *context, const struct git_facts *git)
{
    const struct request_for_changes *request = context;
    CLEANUP(undo_view_free) struct undo_view view = {0};
    struct undo_scope scope;
    if (!open_view(request, git, &scope, &view))
        return EXIT_CHECK_FAILED;
    if (!view.id && !request->paths.count)
        return say("no session's changes are recorded in %s, so there is nothing to undo", request->state),
               EXIT_CHECK_FAILED;
    for (size_t i = 0; i < request->paths.count; i++)
        if (!undo_view_has(&view, request->paths.items[i]))
            return say("%s: the %s changes do not include it, or git ignores it; nothing was undone",
                       request->operands.items[i], view.id ? "latest session's" : "recorded"),
                   EXIT_CHECK_FAILED;
    if (!request->paths.count && store_awaits_launch(ENCLOSED_STORE))
        return say("nothing was undone, since " AWAITS_LAUNCH), EXIT_CHECK_FAILED;
    bool has_gap = !request->paths.count && tell_of_gap(&view);
    undo_view_introduce(&view);
    if (has_gap)
        return disk_remove(GAP), say("nothing was undone: run `undo` again to undo that earlier session"),
               EXIT_CHECK_FAILED;
    return undo_revert(&scope, &view, &request->paths, request->store) ? EXIT_CHECK_FAILED : 0;
}

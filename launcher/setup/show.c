/* Shows the person's files and folders, with what their links lead to and without the credentials among them. */
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "files/beneath.h"
#include "launcher/setup/planner.h"

#include <fcntl.h>
#include <string.h>

struct tree {
    struct planner *planner;
    enum showing_kind kind;
    const char *real, *inside;
    struct list hidden;
};

static bool has_row(const struct planner *planner, enum showing_kind kind, const char *inside)
{
    const struct list *rows = &planner->plan->setup.shown;
    for (size_t i = 0; i + 2 < rows->count; i += 3)
        if ((rows->items[i][0] == (char)kind || rows->items[i][0] == SHOW_TO_ALL) &&
            path_within(inside, rows->items[i + 1]))
            return true;
    return false;
}

void show_row(struct planner *planner, enum showing_kind kind, const char *inside, const char *source)
{
    struct list *rows = &planner->plan->setup.shown;
    if (rows->count >= (size_t)3 * LIMIT_SHOWN) {
        list_printf(&planner->plan->unguarded, "your set-up has more than %d separate files and links", LIMIT_SHOWN);
        return list_add(&planner->plan->unguarded, "");
    }
    list_printf(rows, "%c", kind);
    list_add(rows, inside);
    list_add(rows, source);
}

bool show_is_visible(const struct planner *planner, const char *path, unsigned right)
{
    const struct session_setup *setup = &planner->plan->setup;
    for (size_t i = 0; i < setup->caches.count; i += 2)
        if (path_within(path, setup->caches.items[i]))
            return true;
    return paths_include(&planner->runnable, path) || has_row(planner, SHOW_TO_RUNNERS, path) ||
           (right == RIGHT_READ && (paths_include(&planner->readable, path) || list_has(&setup->settings, path)));
}

void show_search(struct planner *planner, const char *real, const char *inside)
{
    AUTO_BUFFER text = {0};
    struct error ignored;
    if (names_match(planner->rules, "unsearched_paths", inside) || paths_include(&planner->readable, inside) ||
        planner->searched++ >= LIMIT_SEARCHED || !file_read(real, LIMIT_SEARCHED_BYTES, &text, &ignored) ||
        strlen(buffer_text(&text)) != text.length)
        return;
    AUTO_FREE char *redacted = script_redact(planner, buffer_text(&text));
    if (!redacted)
        return;
    AUTO_FREE char *name = planner_short(planner, inside);
    AUTO_FREE char *remedy = remedy_for("--read", inside);
    show_row(planner, SHOW_TEXT, inside, redacted);
    planner_leave_out(planner, remedy, "a credential in %s, where a dummy stands", name);
}

/*
 * The person makes the links at the top of their own folders. Any other may have come with someone else's skill or
 * plugin, so it is followed only if its target repeats its whole path, as that of a dotfile manager's link does.
 */
static bool is_persons_link(const struct tree *tree, const char *path, const char *target, const char *real)
{
    const struct planner *planner = tree->planner;
    AUTO_FREE char *git = path_join(tree->real, ".git");
    AUTO_FREE char *mirrored = text_format("/%s/%s", path_name(tree->inside), path);
    if (planner->reach)
        return path_within(real, planner->reach);
    return !planner->foreignness && access(git, F_OK) < 0 && (!strchr(path, '/') || text_ends(target, mirrored));
}

static void follow_link(struct tree *tree, const struct walk_entry *entry)
{
    struct planner *planner = tree->planner;
    AUTO_FREE char *text = place_read_link(&entry->place);
    AUTO_FREE char *link = path_join(tree->real, entry->path);
    AUTO_FREE char *inner_link = path_join(tree->inside, entry->path);
    AUTO_FREE char *inner_folder = path_parent(inner_link);
    AUTO_FREE char *inside = text ? planner_absolute(planner, inner_folder, text) : NULL;
    AUTO_FREE char *real = realpath(link, NULL);
    if (!inside || !real || path_within(inside, tree->inside) || paths_include(&planner->runnable, inside))
        return;
    bool is_persons = is_persons_link(tree, entry->path, inside, real);
    planner->foreignness++;
    bool is_shown = is_persons && show_path(planner, tree->kind, link, inside);
    planner->foreignness--;
    if (!is_shown) {
        list_add(&planner->mentions, real);
        list_adopt(&planner->mentions, planner_short(planner, link));
    }
}

static bool visit(void *context, const struct walk_entry *entry)
{
    struct tree *tree = context;
    struct planner *planner = tree->planner;
    const char *name = entry->place.name;
    if (++planner->walked > LIMIT_WALKED)
        return false;
    /* A clone's config may hold the token that it was made with. */
    bool is_git = text_equal(name, ".git");
    if (!S_ISLNK(entry->place.status.st_mode) && (is_git || names_match(planner->rules, "private_names", name))) {
        AUTO_FREE char *hidden = path_join(tree->inside, entry->path);
        show_row(planner, SHOW_HIDDEN, hidden, "");
        if (!is_git)
            list_add(&tree->hidden, entry->path);
        return false;
    }
    AUTO_FREE char *real = path_join(tree->real, entry->path);
    AUTO_FREE char *place = path_join(tree->inside, entry->path);
    if (S_ISREG(entry->place.status.st_mode))
        show_search(planner, real, place);
    if (S_ISLNK(entry->place.status.st_mode))
        follow_link(tree, entry);
    return !names_match(planner->rules, "unwalked_names", name);
}

static void walk(struct planner *planner, enum showing_kind kind, const char *real, const char *inside)
{
    struct tree tree = {planner, kind, real, inside};
    AUTO_FREE char *name = planner_short(planner, real);
    place_walk(&(struct place){AT_FDCWD, real}, "", &(struct walk){visit, .context = &tree});
    AUTO_FREE char *hidden = list_name_some(&tree.hidden);
    if (tree.hidden.count)
        planner_leave_out(planner, NULL, "%s in %s, by a name that credentials have", hidden, name);
    list_free(&tree.hidden);
    if (planner->walked <= LIMIT_WALKED)
        return;
    show_row(planner, SHOW_HIDDEN, inside, "");
    list_printf(&planner->plan->unguarded, "%s takes your set-up beyond %d files", name, LIMIT_WALKED);
    list_add(&planner->plan->unguarded, "");
}

/* NOLINTNEXTLINE(misc-no-recursion): each step adds a row, of which there are at most LIMIT_SHOWN */
bool show_path(struct planner *planner, enum showing_kind kind, const char *path, const char *inside)
{
    AUTO_FREE char *real = NULL;
    enum origin origin = planner_origin(planner, path, &real);
    inside = inside ? inside : path;
    if (has_row(planner, kind, inside))
        return true;
    if (origin == ORIGIN_WRITABLE && !paths_include(&planner->writable, inside))
        show_row(planner, SHOW_LINK, inside, real);
    if (origin != ORIGIN_PERSONS)
        return origin == ORIGIN_WRITABLE;
    struct stat status;
    if (planner->is_wary || planner_is_private(planner, real) || stat(real, &status) < 0 ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) ||
        planner->plan->setup.shown.count >= (size_t)3 * LIMIT_SHOWN)
        return false;
    show_row(planner, kind, inside, real);
    list_adopt(&planner->plan->carried, planner_short(planner, path));
    if (S_ISDIR(status.st_mode))
        walk(planner, kind, real, inside);
    else
        show_search(planner, real, inside);
    return true;
}

#include "session/stores.h"

#include "base/path.h"
#include "base/text.h"

#include <glob.h>

/* What the guest may write stays the real thing. */
static bool may_cover(const struct view *view, const char *place)
{
    unsigned rights = place ? view_granted_rights(view, place) : 0;
    return rights & RIGHT_READ && !(rights & RIGHT_WRITE) && !view_folder_of(view, place, NULL);
}

static void add_store(const struct guest *guest, enum view_kind kind, const char *place, const char *store,
                      struct view *view)
{
    AUTO_FREE char *source = path_join(guest->session->folder, store);
    view_add(view, kind, place, source, RIGHT_READ);
}

/* The host's own entries stay, for what net does not intercept and for settings that name one of them. */
static void cover_system(const struct guest *guest, struct view *view)
{
    AUTO_FREE char *system = realpath(STORES_SYSTEM, NULL);
    if (!may_cover(view, system))
        return;
    bool hides_some = false;
    for (size_t i = 0; i < view->count; i++)
        hides_some |= view->entries[i].kind == VIEW_HIDDEN &&
                      (path_within(view->entries[i].path, system) || path_within(system, view->entries[i].path));
    if (!hides_some)
        view_add(view, VIEW_GRANT, STORES_MIRRORED, system, RIGHT_READ);
    add_store(guest, VIEW_MIRROR, system, STORES_LINKS, view);
    add_store(guest, VIEW_PRIVATE, STORES_INSIDE, STORES_CERTS, view);
}

/* A distribution's JDK links to the system's store. Any other has its own. */
static void cover_jdk(const struct guest *guest, const char *home, struct view *view)
{
    static const char *const places[] = {"lib/security/cacerts", "jre/lib/security/cacerts",
                                         "lib/jvm/lib/security/cacerts"};
    for (size_t i = 0; i < COUNT(places); i++) {
        AUTO_FREE char *path = path_join(home, places[i]);
        AUTO_FREE char *real = access(path, F_OK) == 0 ? realpath(path, NULL) : NULL;
        /* The way there may lead through a link that a sandbox made. */
        if (real && text_equal(path_name(real), "cacerts") && may_cover(view, real))
            add_store(guest, VIEW_PRIVATE, real, STORES_JAVA, view);
    }
}

static void list_matches_of(const char *pattern, struct list *paths)
{
    glob_t found = {0};
    if (glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            list_add_once(paths, found.gl_pathv[i]);
    globfree(&found);
}

static void cover_jdks(const struct guest *guest, struct view *view)
{
    AUTO_LIST homes = {0};
    list_matches_of("/usr/lib/jvm/*", &homes);
    for (size_t i = 0; i < guest->session->setup.path.count; i++) {
        AUTO_FREE char *program = path_join(guest->session->setup.path.items[i], "java");
        AUTO_FREE char *real = access(program, F_OK) == 0 ? realpath(program, NULL) : NULL;
        if (real)
            list_printf(&homes, "%.*s..", (int)(path_name(real) - real), real);
    }
    /* A toolchain is granted whole or by its parts, and a version manager's as the folder that holds them all. */
    for (size_t i = 0; i < view->count; i++) {
        const struct view_entry *entry = &view->entries[i];
        if (entry->kind != VIEW_GRANT || !(entry->rights & RIGHT_EXEC) || entry->rights & RIGHT_WRITE)
            continue;
        list_adopt(&homes, text_ends(entry->path, "/lib") ? path_parent(entry->path) : text_copy(entry->path));
        static const char *const collections[] = {"installs/java/*", "candidates/java/*"};
        for (size_t j = 0; j < COUNT(collections); j++) {
            AUTO_FREE char *pattern = path_join(entry->path, collections[j]);
            list_matches_of(pattern, &homes);
        }
    }
    for (size_t i = 0; i < homes.count; i++)
        cover_jdk(guest, homes.items[i], view);
}

static void cover_node(const struct guest *guest, struct view *view)
{
    AUTO_FREE char *config = realpath(STORES_OPENSSL, NULL);
    AUTO_FREE char *library = path_join(guest->session->folder, STORES_NODE);
    if (!may_cover(view, config) || access(library, F_OK) < 0)
        return;
    add_store(guest, VIEW_PRIVATE, config, STORES_CONFIG, view);
    view_add(view, VIEW_PRIVATE, STORES_NODE_INSIDE, library, RIGHT_READ | RIGHT_EXEC);
}

void stores_add_to_view(const struct guest *guest, struct view *view)
{
    cover_system(guest, view);
    if (!setup_is_runner(guest->rules))
        return;
    cover_jdks(guest, view);
    cover_node(guest, view);
    AUTO_FREE char *database = path_join(view->home, ".pki/nssdb/cert9.db");
    AUTO_FREE char *name = setup_guest_name(guest->profile);
    AUTO_FREE char *source = text_format("%s/" STORES_NSS, guest->session->folder, name);
    /* Nothing that an earlier command wrote may reach an approved one. */
    if (!view_granted_rights(view, database) && !(guest->profile && guest->profile->approve))
        view_add(view, VIEW_PRIVATE, database, source, RIGHT_READ | RIGHT_WRITE);
}

#include "launcher/session/loader.h"

#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "confine/mounts.h"
#include "launcher/session/needs.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>

enum { MOST_FILES = 1024 };

static int open_file(const char *path)
{
    return open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

/* The very file that a mount of this path shows, even if a symlink has appeared on the way since it was resolved. */
static int open_resolved(const char *real)
{
    AUTO_CLOSE int place = mount_open(AT_FDCWD, real);
    AUTO_FREE char *again = text_format("/proc/self/fd/%d", place);
    return place < 0 ? -1 : open_file(again);
}

/* The program may come from the workspace, so of the files that it names only ELF files are granted. */
static bool add_if_elf(struct list *files, const char *path)
{
    AUTO_CLOSE int fd = path && path[0] == '/' ? open_file(path) : -1;
    bool is_elf = needs_is_elf(fd);
    if (is_elf)
        list_add_once(files, path);
    return is_elf;
}

/* The loader's own default folders, as it reports them for this process. */
static void add_system_folders(struct list *folders)
{
    void *self = dlopen(NULL, RTLD_LAZY);
    Dl_serinfo size;
    if (self && dlinfo(self, RTLD_DI_SERINFOSIZE, &size) == 0) {
        AUTO_FREE Dl_serinfo *search = allocate(size.dls_size);
        *search = size;
        for (unsigned i = dlinfo(self, RTLD_DI_SERINFO, search) == 0 ? 0 : size.dls_cnt; i < size.dls_cnt; i++)
            list_add(folders, search->dls_serpath[i].dls_name);
    }
    list_add(folders, "/usr/local/lib");
}

static char *expand_origin(const char *folder, const char *origin)
{
    size_t length = text_starts(folder, "$ORIGIN")     ? strlen("$ORIGIN")
                    : text_starts(folder, "${ORIGIN}") ? strlen("${ORIGIN}")
                                                       : 0;
    return text_format("%s%s", length ? origin : "", folder + length);
}

static void add_libraries(struct needs *needs, const char *real_path, struct list *files)
{
    add_if_elf(files, needs->loader);
    add_system_folders(&needs->folders);
    AUTO_FREE char *origin = path_parent(real_path);
    for (size_t i = 0; i < needs->libraries.count; i++) {
        bool found = add_if_elf(files, needs->libraries.items[i]);
        for (size_t j = 0; !found && j < needs->folders.count; j++) {
            AUTO_FREE char *folder = expand_origin(needs->folders.items[j], origin);
            AUTO_FREE char *candidate = path_join(folder, needs->libraries.items[i]);
            found = add_if_elf(files, candidate);
        }
    }
}

/* "#!INTERPRETER" or "#!/usr/bin/env [-S] NAME". */
static void add_interpreter(const struct list *words, struct list *files, struct list *search_folders)
{
    if (!words->count || !add_if_elf(files, words->items[0]) || !text_equal(path_name(words->items[0]), "env"))
        return;
    const char *name = words->items[text_equal(words->items[1], "-S") ? 2 : 1];
    if (!name || text_equal(name, "sh") || text_equal(name, "bash"))
        return;
    AUTO_FREE char *found = process_find(name, getenv("PATH"));
    if (found && add_if_elf(files, found))
        list_adopt(search_folders, path_parent(found));
}

bool loader_grant(struct view *view, const struct list *programs, const struct list *libraries,
                  const struct list *replaced, struct list *search_folders, struct error *error)
{
    const char *program = programs->items[0];
    AUTO_LIST files = {0};
    list_extend(&files, programs);
    for (size_t i = 0; i < files.count; i++) {
        AUTO_FREE char *real = list_has(replaced, files.items[i]) ? NULL : realpath(files.items[i], NULL);
        AUTO_CLOSE int fd = real ? open_resolved(real) : -1;
        if (i == MOST_FILES)
            return fail(error, "%s needs more than %d libraries", program, MOST_FILES);
        if (!real)
            continue;
        if (path_is_folder(real))
            return fail(error, "%s is a folder, not a program", program);
        if (i > 0 && !needs_is_elf(fd))
            continue;
        CLEANUP(needs_free) struct needs needs = {0};
        if (!needs_find(fd, &needs, error))
            return fail_within(error, "cannot tell what %s needs", real);
        if (!i)
            list_extend(&needs.libraries, libraries);
        add_libraries(&needs, real, &files);
        add_interpreter(&needs.shebang, &files, search_folders);
        view_grant_program(view, files.items[i], real);
        /* Debian's Node.js keeps some of its built-in modules in files, and aborts without them. */
        if (text_starts(path_name(real), "libnode.so") && !view_grant(view, "/usr/share/nodejs", RIGHT_READ, error))
            return false;
    }
    return view_grant(view, "/etc/ld.so.cache", RIGHT_READ, error);
}

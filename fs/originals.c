/* Guesses which file a new one is meant to replace. A wrong guess only moves a refusal from the write to the rename. */
#include "base/bounds.h"
#include "base/path.h"
#include "base/text.h"
#include "fs/edits.h"

#include <fcntl.h>
#include <string.h>

static bool looks_temporary(const char *name)
{
    bool is_from_sed = text_starts(name, "sed") && strlen(name) == strlen("sedXXXXXX") && !strchr(name, '.');
    bool is_from_mkstemp = text_starts(name, "tmp") && strlen(name) >= strlen("tmpXXXXXX");
    return is_from_sed || is_from_mkstemp || strstr(name, ".tmp") || text_ends(name, ".temp") ||
           text_starts(name, ".goutputstream-");
}

bool edits_is_copy_name(const char *path, const char *original)
{
    const char *name = path_name(path), *rest = strstr(name, path_name(original));
    if (!rest || !*(rest += strlen(path_name(original))))
        return looks_temporary(name);
    /* NAME.new, NAME.lock, NAME.1234 or .NAME.AbCdEf; but not NAME.bak, which is meant to stay. */
    return looks_temporary(name) || text_equal(rest, ".new") || text_equal(rest, ".lock") ||
           (rest[0] == '.' && rest[1] >= '0' && rest[1] <= '9') || (name[0] == '.' && path_name(original)[0] != '.');
}

struct siblings {
    const char *folder, *path;
    struct list *originals;
};

static bool add_sibling(void *context, const char *name, mode_t type, ino_t inode)
{
    (void)inode;
    const struct siblings *siblings = context;
    const char *own = path_name(siblings->path);
    if (S_ISREG(type) && strstr(own, name) && !text_equal(own, name) && edits_is_copy_name(own, name))
        list_adopt(siblings->originals, path_join(siblings->folder, name));
    return true;
}

static void find_originals(const struct edits *edits, const char *path, struct list *originals)
{
    AUTO_FREE char *folder = path_folder(path);
    AUTO_PLACE(place);
    if (place_find(edits->gate->root, folder, &place))
        place_list(&place, add_sibling, &(struct siblings){folder, path, originals});
    for (size_t i = 0; i < RECENT_FILES; i++)
        if (edits->read[i] && !text_equal(edits->read[i], path) && looks_temporary(path_name(path)))
            list_add_once(originals, edits->read[i]);
}

char *edits_lend(const struct edits *edits, const char *path, struct known *lent)
{
    AUTO_LIST originals = {0};
    find_originals(edits, path, &originals);
    for (size_t i = 0; i < originals.count; i++)
        if (path_judge(&edits->gate->rules, originals.items[i], S_IFREG).class == PATH_OPEN)
            known_add(lent, beneath_open(edits->gate->root, originals.items[i]));
    /* NAME.tmp.1234 may be the first version of a NAME that allow_secrets lists. */
    const char *name = path_name(path), *suffix = strstr(name, ".tmp");
    return text_slice(path, suffix && suffix > name ? (size_t)(suffix - path) : strlen(path));
}

bool edits_copies_program(const struct edits *edits, const char *path)
{
    AUTO_LIST originals = {0};
    find_originals(edits, path, &originals);
    struct stat status;
    for (size_t i = 0; i < originals.count; i++)
        if (beneath_stat(edits->gate->root, originals.items[i], &status) && status.st_mode & EXEC_BITS)
            return true;
    return false;
}

void edits_note_read(struct edits *edits, const char *path)
{
    char **slot = &edits->read[edits->read_count++ % RECENT_FILES];
    free(*slot);
    *slot = text_copy(path);
}

void edits_note_gone(struct edits *edits, const char *path, int fd)
{
    /* An open file keeps its disk space, which removing a large one is meant to free. */
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_size > (off_t)MIB)
        return fd_close(&fd);
    size_t slot = edits->gone_count++ % RECENT_FILES;
    if (edits->gone[slot].path)
        fd_close(&edits->gone[slot].fd);
    free(edits->gone[slot].path);
    edits->gone[slot].path = path ? text_copy(path) : NULL;
    edits->gone[slot].fd = fd;
}

void edits_recall_gone(const struct edits *edits, const char *path, struct known *known)
{
    for (size_t i = 0; i < RECENT_FILES; i++)
        if (text_equal(edits->gone[i].path, path))
            known_add(known, fcntl(edits->gone[i].fd, F_DUPFD_CLOEXEC, 0));
}

#include "launcher/session/loader.h"

#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "confine/mounts.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

enum { MOST_FILES = 1024, MOST_SEGMENTS = 64, MOST_DYNAMIC_ENTRIES = 4096, SHEBANG_BYTES = 256 };

/* The program may come from the workspace, so nothing in it is trusted: only ELF files and scripts are granted. */
struct elf {
    int fd;
    Elf64_Phdr segments[MOST_SEGMENTS];
    size_t count;
};

static bool read_at(int fd, void *data, size_t length, uint64_t offset)
{
    return offset <= INT64_MAX && pread(fd, data, length, (off_t)offset) == (ssize_t)length;
}

static char *read_text(int fd, uint64_t offset)
{
    char text[PATH_MAX] = "";
    return text_copy(offset <= INT64_MAX && pread(fd, text, sizeof text - 1, (off_t)offset) > 0 ? text : "");
}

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

static bool read_elf(int fd, struct elf *elf)
{
    Elf64_Ehdr header;
    if (!read_at(fd, &header, sizeof header, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type == ET_CORE || header.e_phnum > MOST_SEGMENTS)
        return false;
    elf->fd = fd;
    elf->count = header.e_phnum;
    return read_at(fd, elf->segments, elf->count * sizeof *elf->segments, header.e_phoff);
}

static bool add_if_elf(struct list *files, const char *path)
{
    AUTO_CLOSE int fd = path[0] == '/' ? open_file(path) : -1;
    struct elf elf;
    bool is_elf = read_elf(fd, &elf);
    if (is_elf)
        list_add_once(files, path);
    return is_elf;
}

static const Elf64_Phdr *find_segment(const struct elf *elf, uint32_t type)
{
    for (size_t i = 0; i < elf->count; i++)
        if (elf->segments[i].p_type == type)
            return &elf->segments[i];
    return NULL;
}

static uint64_t file_offset(const struct elf *elf, uint64_t address)
{
    for (const Elf64_Phdr *segment = elf->segments; segment < elf->segments + elf->count; segment++)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment->p_offset + address - segment->p_vaddr;
    return UINT64_MAX;
}

static void read_dynamic(const struct elf *elf, struct list *needed, struct list *folders)
{
    const Elf64_Phdr *segment = find_segment(elf, PT_DYNAMIC);
    size_t count = segment ? segment->p_filesz / sizeof(Elf64_Dyn) : 0;
    if (!count || count > MOST_DYNAMIC_ENTRIES)
        return;
    AUTO_FREE Elf64_Dyn *entries = allocate(count * sizeof *entries);
    uint64_t strings = 0;
    if (!read_at(elf->fd, entries, count * sizeof *entries, segment->p_offset))
        return;
    for (size_t i = 0; i < count; i++)
        strings = entries[i].d_tag == DT_STRTAB ? entries[i].d_un.d_ptr : strings;
    for (const Elf64_Dyn *entry = entries; entry < entries + count && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag != DT_NEEDED && entry->d_tag != DT_RUNPATH && entry->d_tag != DT_RPATH)
            continue;
        AUTO_FREE char *text = read_text(elf->fd, file_offset(elf, strings + entry->d_un.d_val));
        list_split(entry->d_tag == DT_NEEDED ? needed : folders, text, ':');
    }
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

static void add_libraries(const struct elf *elf, const char *real_path, struct list *files)
{
    const Elf64_Phdr *loader = find_segment(elf, PT_INTERP);
    AUTO_FREE char *loader_path = loader ? read_text(elf->fd, loader->p_offset) : text_copy("");
    add_if_elf(files, loader_path);
    AUTO_LIST needed = {0};
    AUTO_LIST folders = {0};
    read_dynamic(elf, &needed, &folders);
    add_system_folders(&folders);
    AUTO_FREE char *origin = path_parent(real_path);
    for (size_t i = 0; i < needed.count; i++) {
        bool found = add_if_elf(files, needed.items[i]);
        for (size_t j = 0; !found && j < folders.count; j++) {
            AUTO_FREE char *folder = expand_origin(folders.items[j], origin);
            AUTO_FREE char *candidate = path_join(folder, needed.items[i]);
            found = add_if_elf(files, candidate);
        }
    }
}

/* "#!INTERPRETER" or "#!/usr/bin/env [-S] NAME". */
static void add_interpreter(int fd, struct list *files, struct list *search_folders)
{
    char line[SHEBANG_BYTES] = "";
    if (pread(fd, line, sizeof line - 1, 0) < 2 || !text_starts(line, "#!"))
        return;
    line[strcspn(line, "\r\n")] = '\0';
    AUTO_LIST words = {0};
    list_split(&words, line + 2, ' ');
    if (!words.count || !add_if_elf(files, words.items[0]) || !text_equal(path_name(words.items[0]), "env"))
        return;
    const char *name = words.items[text_equal(words.items[1], "-S") ? 2 : 1];
    if (!name || text_equal(name, "sh") || text_equal(name, "bash"))
        return;
    AUTO_FREE char *found = process_find(name, getenv("PATH"));
    if (found && add_if_elf(files, found))
        list_adopt(search_folders, path_parent(found));
}

bool loader_grant(struct view *view, const char *program, const struct list *replaced, struct list *search_folders,
                  struct error *error)
{
    AUTO_LIST files = {0};
    list_add(&files, program);
    for (size_t i = 0; i < files.count; i++) {
        AUTO_FREE char *real = list_has(replaced, files.items[i]) ? NULL : realpath(files.items[i], NULL);
        AUTO_CLOSE int fd = real ? open_resolved(real) : -1;
        struct elf elf;
        if (i == MOST_FILES)
            return fail(error, "%s needs more than %d libraries", program, MOST_FILES);
        if (!real)
            continue;
        if (path_is_folder(real))
            return fail(error, "%s is a folder, not a program", program);
        if (read_elf(fd, &elf))
            add_libraries(&elf, real, &files);
        else if (i == 0)
            add_interpreter(fd, &files, search_folders);
        else
            continue;
        view_grant_program(view, files.items[i], real);
    }
    return view_grant(view, "/etc/ld.so.cache", RIGHT_READ, error);
}

#include "launcher/session/needs.h"

#include "base/memory.h"
#include "base/pack.h"
#include "base/text.h"
#include "confine/reader.h"

#include <elf.h>
#include <limits.h>
#include <link.h>
#include <string.h>

typedef ElfW(Ehdr) elf_header;
typedef ElfW(Phdr) elf_segment;
typedef ElfW(Dyn) elf_entry;

enum { MOST_SEGMENTS = 64, MOST_DYNAMIC_ENTRIES = 4096, SHEBANG_BYTES = 256 };
enum { OWN_CLASS = sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32 };

struct elf {
    int fd;
    elf_segment segments[MOST_SEGMENTS];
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

static bool read_header(int fd, elf_header *header)
{
    return read_at(fd, header, sizeof *header, 0) && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == OWN_CLASS && header->e_type != ET_CORE;
}

bool needs_is_elf(int fd)
{
    elf_header header;
    return read_header(fd, &header);
}

static const elf_segment *find_segment(const struct elf *elf, uint32_t type)
{
    for (size_t i = 0; i < elf->count; i++)
        if (elf->segments[i].p_type == type)
            return &elf->segments[i];
    return NULL;
}

static uint64_t file_offset(const struct elf *elf, uint64_t address)
{
    for (const elf_segment *segment = elf->segments; segment < elf->segments + elf->count; segment++)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment->p_offset + address - segment->p_vaddr;
    return UINT64_MAX;
}

static void add_names(struct list *names, const char *text, size_t limit)
{
    AUTO_LIST parts = {0};
    list_split(&parts, text, ':');
    for (size_t i = 0; i < parts.count && names->count <= limit; i++)
        list_add(names, parts.items[i]);
}

static void read_dynamic(const struct elf *elf, struct needs *needs)
{
    const elf_segment *segment = find_segment(elf, PT_DYNAMIC);
    size_t count = segment ? segment->p_filesz / sizeof(elf_entry) : 0;
    if (!count || count > MOST_DYNAMIC_ENTRIES)
        return;
    AUTO_FREE elf_entry *entries = allocate(count * sizeof *entries);
    uint64_t strings = 0;
    if (!read_at(elf->fd, entries, count * sizeof *entries, segment->p_offset))
        return;
    for (size_t i = 0; i < count; i++)
        strings = entries[i].d_tag == DT_STRTAB ? entries[i].d_un.d_ptr : strings;
    for (const elf_entry *entry = entries; entry < entries + count && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag != DT_NEEDED && entry->d_tag != DT_RUNPATH && entry->d_tag != DT_RPATH)
            continue;
        AUTO_FREE char *text = read_text(elf->fd, file_offset(elf, strings + entry->d_un.d_val));
        if (entry->d_tag == DT_NEEDED)
            add_names(&needs->libraries, text, LIMIT_NEEDED_LIBRARIES);
        else
            add_names(&needs->folders, text, LIMIT_LIBRARY_FOLDERS);
    }
}

static void read_shebang(int fd, struct needs *needs)
{
    char line[SHEBANG_BYTES] = "";
    if (pread(fd, line, sizeof line - 1, 0) < 2 || !text_starts(line, "#!"))
        return;
    line[strcspn(line, "\r\n")] = '\0';
    list_split(&needs->shebang, line + 2, ' ');
}

void needs_parse(int fd, struct needs *needs)
{
    elf_header header;
    if (!read_header(fd, &header))
        return read_shebang(fd, needs);
    struct elf elf = {fd, .count = header.e_phnum};
    if (elf.count > MOST_SEGMENTS || !read_at(fd, elf.segments, elf.count * sizeof *elf.segments, header.e_phoff))
        return;
    const elf_segment *loader = find_segment(&elf, PT_INTERP);
    needs->loader = loader ? read_text(fd, loader->p_offset) : NULL;
    read_dynamic(&elf, needs);
}

static const struct packing members[] = {
    {'i', PACKED(struct needs, loader)},
    {'l', PACKED(struct needs, libraries)},
    {'f', PACKED(struct needs, folders)},
    {'s', PACKED(struct needs, shebang)},
    {0},
};

static void answer_needs(const void *fd, struct buffer *answer)
{
    CLEANUP(needs_free) struct needs needs = {0};
    needs_parse(*(const int *)fd, &needs);
    pack(members, &needs, answer);
}

bool needs_find(int fd, struct needs *needs, struct error *error)
{
    AUTO_BUFFER answer = {0};
    if (!reader_call(answer_needs, &fd, (struct reader_means){&fd, 1}, &answer, error) ||
        !unpack(members, answer.data, answer.length, needs, error))
        return false;
    return (needs->libraries.count <= LIMIT_NEEDED_LIBRARIES && needs->folders.count <= LIMIT_LIBRARY_FOLDERS) ||
           fail(error, "it names more than %d libraries or %d folders for them", LIMIT_NEEDED_LIBRARIES,
                LIMIT_LIBRARY_FOLDERS);
}

void needs_free(struct needs *needs)
{
    pack_free(members, needs);
}

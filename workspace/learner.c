#include "workspace/learner.h"

#include "base/bounds.h"
#include "base/file.h"
#include "confine/reader.h"

#include <fcntl.h>
#include <string.h>

struct reading {
    struct learner *learner;
    struct error *error;
    size_t file_count;
    bool is_whole;
};

static bool read_file(struct learner *learner, const struct place *file, struct error *error)
{
    AUTO_CLOSE int fd = place_open(file, O_RDONLY);
    AUTO_WIPED content = {0};
    ssize_t length = fd >= 0 && buffer_reserve(&content, LIMIT_LEARNT_FILE_BYTES + 1)
                         ? read(fd, content.data, LIMIT_LEARNT_FILE_BYTES + 1)
                         : -1;
    /* What this process cannot open, no command of the session can. */
    if (length <= 0)
        return true;
    buffer_commit(&content, (size_t)length);
    if (memchr(content.data, '\0', content.length))
        return (unsigned char)content.data[0] < 0xfe || fail(error, "it is in UTF-16: save it as UTF-8");
    /* A lone CR ends a line too. */
    for (char *at = content.data; (at = strchr(at, '\r')); at++)
        *at = at[1] == '\n' ? *at : '\n';
    if (!learner->filter && !(learner->filter = filter_new(learner->manifest, learner->table->filter_key, error)))
        return false;
    if (!values_learn(learner->filter, buffer_text(&content), learner->table))
        return fail(error, "a session knows at most %d values", LIMIT_KNOWN_VALUES);
    return content.length <= LIMIT_LEARNT_FILE_BYTES || fail(error, "only the first MiB of a file is read");
}

static bool visit(void *context, const struct walk_entry *entry)
{
    struct reading *reading = context;
    struct learner *learner = reading->learner;
    mode_t mode = entry->place.status.st_mode;
    if (++reading->file_count > LIMIT_LEARNT_FILES)
        return reading->is_whole = fail(reading->error, "only %d of a folder's files are read", LIMIT_LEARNT_FILES);
    if (S_ISREG(mode))
        reading->is_whole &= read_file(learner, &entry->place, reading->error);
    if (S_ISDIR(mode))
        learner->on_folder(learner->context, entry->path, &entry->place);
    return S_ISDIR(mode);
}

bool learner_read(struct learner *learner, const char *path, const struct place *place, struct error *error)
{
    reader_require();
    struct reading reading = {learner, error, .is_whole = true};
    if (learner->table && visit(&reading, &(struct walk_entry){path, *place}))
        place_walk(place, path, &(struct walk){visit, .context = &reading});
    return reading.is_whole;
}

/* The half of gate.h that decides, and changes no file of the workspace. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "files/gate.h"
#include "files/own.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

enum { MOST_SYMLINKS = 40, SHOWN_PATH_BYTES = 400 };

static int status_for(int code)
{
    static const int statuses[][2] = {{ENOENT, 404}, {ENOTDIR, 409},   {EEXIST, 409}, {EISDIR, 409},
                                      {EINVAL, 409}, {ENOTEMPTY, 409}, {EXDEV, 409},  {ENAMETOOLONG, 400},
                                      {EACCES, 403}, {EPERM, 403},     {EROFS, 403},  {ELOOP, 403},
                                      {EBUSY, 403},  {ENOSPC, 507},    {EDQUOT, 507}};
    for (size_t i = 0; i < COUNT(statuses); i++)
        if (statuses[i][0] == code)
            return statuses[i][1];
    return 500;
}

bool gate_refuse(struct refusal *refusal, int code, const char *rule, const char *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *reason = text_vformat(format, arguments);
    va_end(arguments);
    *refusal =
        refusal_of(rule ? 403 : status_for(code), rule, "%.*s: %s", SHOWN_PATH_BYTES, *path ? path : ".", reason);
    refusal->code = code;
    return false;
}

bool refusal_from_code(struct refusal *refusal, int code, const char *path)
{
    return gate_refuse(refusal, code, NULL, path, "%s", strerror(code));
}

bool refusal_from_errno(struct refusal *refusal, const char *path)
{
    return refusal_from_code(refusal, errno ? errno : EIO, path);
}

/* In a session, the private folders are mounts. A new one could be made to run something, and nothing would check it.
 */
static bool is_in_private_git(const struct gate *gate, const char *path)
{
    size_t length = path_git_length(path);
    if (!path[length] || !gate->covers)
        return false;
    AUTO_FREE char *folder = text_slice(path, length);
    AUTO_PLACE(place);
    struct statx status;
    return place_find(gate->root, folder, &place) &&
           statx(place.folder, place.name, AT_SYMLINK_NOFOLLOW, 0, &status) == 0 &&
           status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/* A default glob gives way to a folder, and in a session to a new file and to one that is marked. */
static bool is_left_alone(const struct gate *gate, const char *path)
{
    struct stat status;
    if (!beneath_stat(gate->root, path, &status))
        return gate->own_marks;
    return S_ISDIR(status.st_mode) || (gate->own_marks && own_is_marked(gate->own_marks, path, &status));
}

struct gate_claim gate_claim(const struct gate *gate, const char *path)
{
    if (gate->spans)
        TEMP_FAILURE_RETRY(flock(gate->spans, LOCK_SH));
    if (!gate->own_marks || !path_judge(&gate->rules, path, 0).is_default || !is_left_alone(gate, path))
        return (struct gate_claim){gate, clock_of_files(), own_path_number(path)};
    own_mark(gate->own_marks, path, NULL);
    return (struct gate_claim){gate, clock_of_files(), own_path_number(path), text_copy(path)};
}

void claim_settle(struct gate_claim *claim)
{
    struct stat status;
    int cause = errno;
    if (claim->gate->spans) {
        own_note_span(claim->gate->spans, claim->began, claim->number);
        flock(claim->gate->spans, LOCK_UN);
    }
    /* Another name would show what the person later puts in it. */
    if (claim->path && (!beneath_stat(claim->gate->root, claim->path, &status) || status.st_nlink > 1))
        status.st_mode = 0;
    if (claim->path)
        own_mark(claim->gate->own_marks, claim->path, &status);
    free(claim->path);
    errno = cause;
}

bool gate_admit(const struct gate *gate, const char *path, mode_t type, bool writes, struct refusal *refusal)
{
    if (!beneath_is_valid(path))
        return gate_refuse(
            refusal, EACCES, "path", path,
            "a path must be relative to the workspace, shorter than 4096 bytes, with no '.', '..' or '//'");
    struct path_verdict verdict = path_judge(&gate->rules, path, type & S_IFMT);
    if (verdict.is_default && is_left_alone(gate, path))
        verdict = path_judge_protection(&gate->rules, path, type & S_IFMT);
    if (verdict.class == PATH_OPEN && writes && path_in_git(path) && !gate->judges_git &&
        !is_in_private_git(gate, path))
        return gate_refuse(refusal, EACCES, "protect", path, "is one of git's own files; run git as a command instead");
    if (verdict.class == PATH_OPEN || (verdict.class == PATH_PROTECTED && !writes))
        return true;
    const char *rule = path_class_rule(verdict.class);
    return gate_refuse(refusal, EACCES, rule, path,
                       "is %s by fs.%s (%s); the person can do this outside the session, or change that list",
                       verdict.class == PATH_HIDDEN ? "hidden" : "protected", rule, verdict.pattern);
}

bool gate_find(const struct gate *gate, const char *path, bool writes, mode_t type, struct place *place,
               struct refusal *refusal)
{
    return gate_admit(gate, path, type, writes, refusal) &&
           (place_find(gate->root, path, place) || refusal_from_errno(refusal, path)) &&
           gate_admit(gate, path, place->status.st_mode, writes, refusal);
}

bool gate_find_shown(const struct gate *gate, const char *path, struct place *place, struct refusal *refusal)
{
    return gate_find(gate, path, false, 0, place, refusal) ||
           (gate->covers && path_judge(&gate->rules, path, 0).is_default && place_find(gate->root, path, place) &&
            place->status.st_dev == gate->covers);
}

/* The target of the first symlink in `path` (with *length set to that link's part of it), or NULL. */
static char *first_link(const struct gate *gate, const char *path, bool follow_last, size_t *length)
{
    for (*length = strcspn(path, "/"); path[*length] || follow_last; *length += 1 + strcspn(path + *length + 1, "/")) {
        AUTO_FREE char *start = text_slice(path, *length);
        AUTO_PLACE(place);
        if (!place_find(gate->root, start, &place))
            break;
        if (S_ISLNK(place.status.st_mode))
            return place_read_link(&place);
        if (!path[*length])
            break;
    }
    return NULL;
}

char *gate_resolve(const struct gate *gate, const char *path, bool follow_last, struct refusal *refusal)
{
    AUTO_FREE char *current = text_copy(path);
    for (int links = 0; links < MOST_SYMLINKS; links++) {
        if (!gate_admit(gate, current, 0, false, refusal))
            return NULL;
        size_t length;
        AUTO_FREE char *target = first_link(gate, current, follow_last, &length);
        if (!target)
            return TAKE(current);
        AUTO_FREE char *link = text_slice(current, length);
        AUTO_FREE char *folder = path_folder(link);
        AUTO_FREE char *rest = text_format("%s%s", target, current + length);
        free(current);
        if (!(current = path_follow(gate->root_path, folder, rest)))
            return gate_refuse(refusal, EACCES, "path", path, "a symlink on this path leaves the workspace"), NULL;
    }
    return gate_refuse(refusal, ELOOP, "path", path, "has more than %d symlinks on its way", MOST_SYMLINKS), NULL;
}

bool gate_allows_loss(const struct gate *gate, const char *path, const struct place *place, int draft,
                      struct refusal *refusal)
{
    const char *pattern = globs_match(&gate->rules.append_only, path);
    if (!pattern || !place->status.st_mode || S_ISDIR(place->status.st_mode))
        return true;
    AUTO_CLOSE int present = draft < 0 ? -1 : place_open(place, O_RDONLY);
    return (present >= 0 && fd_starts_with(draft, present)) ||
           gate_refuse(refusal, EPERM, "append_only", path,
                       "can only grow at its end, by fs.append_only (%s); the person can change that list", pattern);
}

bool gate_allows_bytes(const struct gate *gate, const char *path, int64_t bytes, struct refusal *refusal)
{
    int64_t most = path_max_bytes(&gate->rules, path);
    return most == ABSENT || bytes <= most ||
           gate_refuse(refusal, EFBIG, "max_bytes", path,
                       "would be larger than fs.max_bytes allows (%lld), which the person can raise", (long long)most);
}

bool gate_allows_size(const struct gate *gate, const char *path, int64_t bytes, struct refusal *refusal)
{
    if (!gate_allows_bytes(gate, path, bytes, refusal))
        return false;
    int64_t most = gate->rules.max_file_mb;
    return most < 0 || bytes <= 0 || (bytes - 1) / (int64_t)MIB < most ||
           gate_refuse(refusal, EFBIG, "max_file_mb", path,
                       "would be larger than fs.max_file_mb (%lld MiB), which the person can raise", (long long)most);
}

bool gate_allows_another(const struct gate *gate, const char *path, struct refusal *refusal)
{
    return gate->rules.max_files < 0 || gate->created < gate->rules.max_files ||
           gate_refuse(refusal, EDQUOT, "max_files", path,
                       "the session has made as many files and folders as fs.max_files allows (%lld), which the person "
                       "can raise",
                       (long long)gate->rules.max_files);
}

mode_t gate_mode(const struct gate *gate, mode_t before, mode_t wanted)
{
    return wanted & ACCESSPERMS & (gate->rules.exec_bits || before & EXEC_BITS ? ACCESSPERMS : ~(mode_t)EXEC_BITS);
}

bool gate_allows_mode(const struct gate *gate, const char *path, mode_t before, mode_t wanted, struct refusal *refusal)
{
    return S_ISDIR(before) || gate_mode(gate, before, wanted) == (wanted & ACCESSPERMS) ||
           gate_refuse(refusal, EPERM, "exec_bits", path,
                       "cannot be made executable while fs.exec_bits is false; a command can run chmod");
}

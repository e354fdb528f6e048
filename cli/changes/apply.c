#include "base/path.h"
#include "base/text.h"
#include "cli/changes/changes.h"

#include <fcntl.h>
#include <string.h>
#include <sys/fsuid.h>

/* After a crash between any two steps, git finds all that its refs name. */
enum step { NEW_OBJECTS, PACK_INDEXES, WORKING_FILES, PACKED_REFS, GIT_FILES, OLD_OBJECTS, STEP_COUNT };

static enum step step_of(const struct staged *change)
{
    const char *path = change->path;
    if (!path_in_git(path))
        return WORKING_FILES;
    const char *inside = text_starts(path, ".git") ? path : strstr(path, "/.git");
    const char *objects = strstr(inside, "/objects/"), *refs = strstr(inside, "/refs/");
    if (objects && (!refs || objects < refs))
        return change->kind == STAGED_DELETED ? OLD_OBJECTS : text_ends(path, ".idx") ? PACK_INDEXES : NEW_OBJECTS;
    return text_equal(path_name(path), "packed-refs") ? PACKED_REFS : GIT_FILES;
}

static bool place_symlink(struct gate *gate, const char *path, const struct place *staged, struct refusal *refusal)
{
    AUTO_FREE char *target = place_read_link(staged);
    AUTO_PLACE(place);
    if (!target)
        return refusal_from_errno(refusal, path);
    if (!gate_find(gate, path, true, S_IFLNK, &place, refusal))
        return false;
    return place.status.st_mode ? place_link(&place, target) || refusal_from_errno(refusal, path)
                                : gate_make(gate, path, S_IFLNK, target, refusal);
}

/* The staged file may have other names, and must survive a failure: the workspace gets a copy. */
static bool place_file(struct gate *gate, const char *path, const struct place *staged, struct refusal *refusal)
{
    AUTO_PLACE(place);
    if (!gate_allows_size(gate, path, staged->status.st_size, refusal) ||
        !gate_find(gate, path, true, S_IFREG, &place, refusal))
        return false;
    AUTO_CLOSE int source = place_open(staged, O_RDONLY);
    AUTO_CLOSE int draft = source < 0 ? -1 : draft_new(place.folder);
    if (draft < 0 || !draft_copy(draft, source, 0, -1))
        return refusal_from_errno(refusal, path);
    mode_t mode = staged->status.st_mode;
    if (!gate_write(gate, &(struct change){path, draft, mode, .durable = place.status.st_mode}, refusal))
        return false;
    if (!gate_allows_mode(gate, path, place.status.st_mode, mode, refusal))
        say("%s: applied without its exec bits, since fs.exec_bits is false", path);
    return true;
}

static bool apply_one(struct review *review, const struct staged *change, struct refusal *refusal)
{
    const char *path;
    struct gate *gate = &review->gates[areas_split(&review->stage.real, change->path, &path)];
    AUTO_FREE char *folder = path_folder(path);
    AUTO_PLACE(staged);
    if (!changes_admit(review, change, refusal))
        return false;
    if (change->kind == STAGED_DELETED)
        return gate_remove(gate, path, refusal) || refusal->code == ENOENT;
    if (!stage_find(&review->stage, change->path, &staged))
        return refusal_from_errno(refusal, path);
    if (!gate_make_folders(gate, folder, refusal))
        return false;
    if (S_ISDIR(change->mode))
        return gate_make(gate, path, change->mode | S_IRWXU, NULL, refusal) || gate_make_folders(gate, path, refusal);
    return (S_ISLNK(change->mode) ? place_symlink : place_file)(gate, path, &staged, refusal);
}

static bool conflicts(const struct review *review, const struct staged *change, const struct list *overwrite)
{
    return (change->conflicts || stage_would_overwrite(&review->stage, change->path)) &&
           !list_has(overwrite, change->path);
}

struct progress {
    size_t applied, left;
    bool git_waits; /* some of git's files could not be applied, so those that depend on them are not */
};

static void say_conflict(const struct staged *change)
{
    AUTO_FREE char *word = text_shell_word(change->path);
    say("%s: you have changed it since the stage began; `changes apply --overwrite %s` takes the staged version",
        change->path, word);
}

static void run_step(struct review *review, enum step step, const struct list *overwrite, struct progress *progress)
{
    bool waits = step > WORKING_FILES && progress->git_waits;
    for (size_t i = 0; i < review->changes.count; i++) {
        const struct staged *change = &review->changes.items[i];
        /* A lock that a killed git left behind would stop the person's own. */
        if (step_of(change) != step || (step != WORKING_FILES && text_ends(change->path, ".lock")))
            continue;
        struct refusal refusal;
        if (conflicts(review, change, overwrite)) {
            say_conflict(change);
        } else if (!waits && apply_one(review, change, &refusal)) {
            stage_restamp(&review->stage, change->path);
            progress->applied++;
            continue;
        } else if (!waits) {
            say("%s", refusal.error.text);
        }
        progress->left++;
        progress->git_waits = progress->git_waits || step != WORKING_FILES;
    }
}

static bool flush_to_disk(const struct review *review)
{
    for (int area = 0; area < AREA_COUNT && review->stage.real.paths[area]; area++) {
        AUTO_CLOSE int root = openat(review->gates[area].root, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (root < 0 || syncfs(root) < 0)
            return false;
    }
    return true;
}

static void run_steps(struct review *review, const struct list *overwrite, struct progress *progress)
{
    /* Refs, the index and HEAD make sense only together. */
    for (size_t i = 0; i < review->changes.count; i++)
        if (step_of(&review->changes.items[i]) > WORKING_FILES &&
            conflicts(review, &review->changes.items[i], overwrite))
            progress->git_waits = true;
    size_t flushed = 0;
    for (enum step step = NEW_OBJECTS; step < STEP_COUNT; step++) {
        run_step(review, step, overwrite, progress);
        if (step == NEW_OBJECTS || flushed == progress->applied)
            continue;
        flushed = progress->applied;
        if (!flush_to_disk(review)) {
            say("cannot write the workspace to disk: %s", strerror(errno));
            progress->left++;
            return;
        }
    }
}

int changes_apply(struct review *review, const char *state, const struct list *overwrite)
{
    struct progress progress = {0};
    struct stat owner;
    bool for_other = account_is_root() && fstat(review->gates[AREA_WORKSPACE].root, &owner) == 0 && owner.st_uid != 0;
    if (for_other) {
        setfsgid(owner.st_gid);
        setfsuid(owner.st_uid);
    }
    mode_t mask = umask(0);
    run_steps(review, overwrite, &progress);
    umask(mask);
    setfsuid(geteuid());
    setfsgid(getegid());

    struct error error;
    if (!(progress.left ? stage_save_baseline(&review->stage, &error) : stage_discard(state, &review->stage, &error)))
        return report(&error, EXIT_CHECK_FAILED);
    if (!progress.left)
        return say("applied %zu changes", progress.applied), 0;
    if (progress.git_waits)
        say("git's refs and index wait until its other files can be applied");
    say("applied %zu changes and left %zu; the stage is kept in %s until `changes apply` succeeds or `changes discard`",
        progress.applied, progress.left, review->stage.folder);
    return EXIT_CHECK_FAILED;
}

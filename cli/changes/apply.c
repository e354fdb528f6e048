#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/changes/changes.h"
#include "workspace/homes.h"
#include "workspace/store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/fsuid.h>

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
    if (draft < 0 || !draft_copy_sparse(draft, source))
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

/* Takes back what has been added of a move that cannot be finished. */
static void take_back_moves(struct review *review)
{
    for (size_t i = 0; i < review->changes.count; i++) {
        struct step *step = &review->steps[i];
        struct refusal ignored;
        if (step->is_done && step->is_moving && step->phase == NEW_FILES &&
            gate_remove(&review->gates[AREA_WORKSPACE], step->change->path, &ignored)) {
            step->is_done = false;
            stage_restamp(&review->stage, step->change->path);
        }
    }
}

/* A new folder all of whose files are left is left too. */
static bool is_left_empty(const struct review *review, size_t number)
{
    const struct staged *folder = review->steps[number].change;
    size_t inside = 0;
    for (size_t i = number + 1; i < review->changes.count && path_within(review->steps[i].change->path, folder->path);
         i++) {
        if (!S_ISDIR(review->steps[i].mode) && review->steps[i].fate == FATE_APPLIED)
            return false;
        inside += !S_ISDIR(review->steps[i].mode);
    }
    return inside;
}

/* Returns how many it has applied. */
static size_t run_phase(struct review *review, enum phase phase)
{
    size_t count = 0;
    for (size_t i = 0; i < review->changes.count; i++) {
        struct step *step = &review->steps[i];
        struct refusal refusal;
        if (step->phase != phase || step->fate != FATE_APPLIED ||
            (step->change->kind == STAGED_ADDED && S_ISDIR(step->mode) && is_left_empty(review, i)))
            continue;
        /* The person may be at work meanwhile. */
        if (stage_would_overwrite(&review->stage, step->change->path) &&
            !list_has(&review->request->overwrite, step->change->path)) {
            review_leave(step, NULL);
        } else if (!apply_one(review, step->change, &refusal)) {
            review_leave(step, &refusal);
        } else {
            stage_restamp(&review->stage, step->change->path);
            step->is_done = ++count;
            continue;
        }
        if (phase == NEW_FILES)
            take_back_moves(review);
        review_hold_back(review);
    }
    return count;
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

static bool run_phases(struct review *review)
{
    size_t unflushed = 0;
    for (enum phase phase = NEW_OBJECTS; phase < PHASE_COUNT; phase++) {
        unflushed += run_phase(review, phase);
        if (phase == NEW_OBJECTS || !unflushed)
            continue;
        unflushed = 0;
        if (!flush_to_disk(review))
            return say("cannot write the workspace to disk: %s", strerror(errno)), false;
    }
    return true;
}

/* Returns how many of those that were asked for are left. */
static size_t say_what_is_left(const struct review *review, size_t *applied, size_t *unasked)
{
    enum { MOST_NAMED_WAITING = 10 };
    size_t left = 0, waiting = 0;
    for (size_t i = 0; i < review->changes.count; i++) {
        const struct step *step = &review->steps[i];
        AUTO_FREE char *word = text_shell_word(step->change->path);
        *applied += step->is_done;
        *unasked += step->fate == FATE_UNASKED;
        left += !step->is_done && step->fate != FATE_UNASKED && step->fate != FATE_DROPPED;
        if (step->fate == FATE_CONFLICT)
            say("%s: you have changed it since the stage began; `changes apply --overwrite %s` takes the staged "
                "version",
                step->change->path, word);
        else if (step->fate == FATE_REFUSED || (step->fate == FATE_WAITS && waiting++ < MOST_NAMED_WAITING))
            say("%s: %s", step->change->path, step->reason);
    }
    return left;
}

int changes_apply(struct review *review)
{
    struct error error;
    AUTO_FREE char *mark = path_join(review->stage.folder, STAGE_APPLYING);
    if (!file_replace(mark, "", 0, 0600, &error))
        return report(&error, EXIT_CHECK_FAILED);
    struct stat owner;
    bool for_other = account_is_root() && fstat(review->gates[AREA_WORKSPACE].root, &owner) == 0 && owner.st_uid != 0;
    if (for_other) {
        setfsgid(owner.st_gid);
        setfsuid(owner.st_uid);
    }
    mode_t mask = umask(0);
    bool is_flushed = run_phases(review);
    umask(mask);
    setfsuid(geteuid());
    setfsgid(getegid());

    size_t applied = 0, unasked = 0, left = say_what_is_left(review, &applied, &unasked) + !is_flushed;
    if (applied && review->request->store)
        store_note_gap(review->request->store, "a stage that was applied");
    bool is_spent = !left && !unasked && !review->request->paths.count;
    if (!stage_save_baseline(&review->stage, &error) ||
        (is_spent && !(homes_apply(review->request->state, &error) && stage_remove(&review->stage, &error))))
        return report(&error, EXIT_CHECK_FAILED);
    if (is_spent)
        return say("applied %zu changes", applied), 0;
    say("applied %zu changes and left %zu; the stage is kept in %s until `changes apply` succeeds or `changes discard`",
        applied, left + unasked, review->stage.folder);
    return left ? EXIT_CHECK_FAILED : 0;
}

#include "launcher/rules/keep.h"

#include "launcher/session/session.h"
#include "launcher/trust/trust.h"
#include "manifest/ruleset.h"

#include <sys/stat.h>

static const struct manifest *load_trusted(const struct session *session, struct error *error)
{
    const char *path = session->launch->manifest;
    struct stat status;
    if (session->launch->root_key)
        return error_set(error, "the manifest is signed, and a change would break its signature"), NULL;
    if (!session->info.manifest_path || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(error, "the manifest is not a file that can be changed"), NULL;
    AUTO_MANIFEST *manifest = manifest_load(path, NULL, error);
    return manifest && trust_check(manifest, path, error) ? TAKE(manifest) : NULL;
}

bool keep_is_possible(const struct session *session, struct error *error)
{
    AUTO_MANIFEST *manifest = load_trusted(session, error);
    return manifest != NULL;
}

bool keep_rules(const struct session *session, const json_t *rules, bool removes, struct error *error)
{
    const char *path = session->launch->manifest;
    __attribute__((unused)) AUTO_CLOSE int lock = manifest_lock(path, false);
    if (lock < 0 && errno == EWOULDBLOCK)
        return fail(error, "another command is changing %s", path);
    AUTO_MANIFEST *before = load_trusted(session, error);
    AUTO(json_t) *edited = before ? json_deep_copy(before->json) : NULL;
    if (!before || !ruleset_apply(edited, rules, removes ? RULES_REMOVE : 0, error))
        return false;
    if (json_equal(edited, before->json))
        return true;
    AUTO_MANIFEST *after = manifest_save(path, edited, error) ? manifest_from_json(edited, error) : NULL;
    return after && trust_record(after, path, error);
}

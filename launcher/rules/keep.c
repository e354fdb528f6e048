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

/* `manifest allow --now` gives the app a path in the file alone, so it is taken back there alone. */
static json_t *rules_for_file(const struct session *session, const json_t *rules, unsigned mode)
{
    const struct policy *app = &session->manifest->app.guest.policy;
    const struct {
        const char *key;
        const struct list *paths;
    } had[] = {{"read", &app->read}, {"write", &app->write}, {"exec", &app->exec}};
    json_t *copy = json_deep_copy(rules);
    for (size_t i = 0; mode & RULES_EXACT && i < COUNT(had); i++) {
        const char *path = json_string_value(json_array_get(json_object_get(rules, had[i].key), 0));
        if (path && !list_has(had[i].paths, path))
            edit_add(copy, "callers", json_string("app"));
    }
    return copy;
}

bool keep_rules(const struct session *session, const json_t *rules, unsigned mode, struct error *error)
{
    const char *path = session->launch->manifest;
    __attribute__((unused)) AUTO_CLOSE int lock = manifest_lock(path, false);
    if (lock < 0 && errno == EWOULDBLOCK)
        return fail(error, "another command is changing %s", path);
    AUTO_MANIFEST *before = load_trusted(session, error);
    AUTO(json_t) *edited = before ? json_deep_copy(before->json) : NULL;
    AUTO(json_t) *fitting = rules_for_file(session, rules, mode);
    if (!before || !ruleset_apply(edited, fitting, mode, error))
        return false;
    if (json_equal(edited, before->json))
        return !(mode & RULES_REMOVE) ||
               fail(error, "%s does not have the rule in that form: `sharness-ai why` tells what it allows", path);
    AUTO_MANIFEST *after = manifest_save(path, edited, error) ? manifest_from_json(edited, error) : NULL;
    return after && trust_record(after, path, error);
}

#include "cli/deploy/job.h"

#include "base/bounds.h"
#include "base/embed.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/deploy/private.h"
#include "cli/stencil/stencil.h"
#include "launcher/audit/key.h"
#include "manifest/url.h"

#include <string.h>

EMBEDDED(job_clone_sh);
EMBEDDED(job_session_sh);

/* chart-schema.json has the same limits. */
enum { LONGEST_URL = 2048, LONGEST_BRANCH = 255, LONGEST_TASK = 128 * KIB };
/* Kubernetes keeps 1 MiB in a ConfigMap. This leaves room for the longest task and the scripts. */
enum { MOST_FILE_BYTES = 768 * KIB };

static bool is_word(const char *text, size_t longest)
{
    size_t length = strlen(text);
    return length && length <= longest && stencil_is_text(text, length) && !text_has_control(text, length) &&
           !strchr(text, ' ');
}

static bool read_repository(struct job *job, struct error *error)
{
    struct url_parts parts = url_split(job->repository);
    struct url url = {.port = PORT_HTTPS};
    if (!is_word(job->repository, LONGEST_URL) || !text_starts(job->repository, "https://") || !parts.host.length)
        return fail(error, "--repository must be an https URL of at most %d bytes", LONGEST_URL);
    if (parts.has_user)
        return fail(error,
                    "--repository names a user, and the agent can read it: put credentials in the Secret NAME-git");
    const char *refusal = url_read_port(&parts, &url);
    job->repository_port = url.port;
    return !refusal || fail(error, "--repository: %s", refusal);
}

static bool read_task(struct job *job, struct error *error)
{
    struct buffer *text = &job->task_text;
    if (job->task)
        buffer_append_text(text, job->task);
    else if (!file_read(job->task_file, LONGEST_TASK, text, error))
        return fail_within(error, "--task-file");
    return (text->length && text->length <= LONGEST_TASK && stencil_is_text(text->data, text->length)) ||
           fail(error, "the task must be UTF-8 text of 1 to %d bytes", LONGEST_TASK);
}

bool job_read(struct job *job, const struct list *command, struct error *error)
{
    if (!job->repository)
        return fail(error, "a Job needs --repository");
    if (!job->task == !job->task_file)
        return fail(error, "a Job needs either --task or --task-file");
    if (!command->count)
        return fail(error, "a Job needs the app's command after --; it gets the task on standard input");
    if (job->branch && !is_word(job->branch, LONGEST_BRANCH))
        return fail(error, "--branch must name a branch or tag in at most %d bytes", LONGEST_BRANCH);
    return read_repository(job, error) && read_task(job, error);
}

/* Its Secret is named after it, so that Jobs from another folder never get this one's in place of their own. */
static bool add_audit_key(const struct deployment *deployment, json_t *facts, struct error *error)
{
    AUTO_FREE char *folder = path_join(deployment->out, "private");
    AUTO_FREE char *path = path_join(folder, "audit.key");
    struct audit_public_key public;
    AUTO_SECRET *key = private_make(deployment->out, error) ? audit_key_open_in(folder, &public, error) : NULL;
    AUTO_WIPED text = {0};
    if (!key || !file_read(path, KIB, &text, error))
        return false;
    char digits[9];
    sodium_bin2hex(digits, sizeof digits, public.bytes, sizeof digits / 2);
    json_object_set_new(facts, "audit_secret", json_sprintf("%s-audit-%s", deployment->name, digits));
    json_object_set_new(facts, "audit_key", facts_base64(text.data, text.length));
    return true;
}

static bool add_ca_files(const struct manifest *manifest, json_t *facts, struct error *error)
{
    json_t *files = json_array();
    json_object_set_new(facts, "ca_files", files);
    size_t digits = json_string_length(json_object_get(facts, "manifest_base64"));
    for (enum role_id role = ROLE_KMS; role < ROLE_COUNT; role++) {
        AUTO(json_t) *file = facts_ca_file(manifest, role, error);
        if (!file)
            return false;
        const char *earlier = member_text(json_array_get(files, 0), "path");
        if (json_is_false(file) || text_equal(earlier, member_text(file, "path")))
            continue;
        json_array_append(files, file);
        digits += json_string_length(json_object_get(file, "base64"));
    }
    return digits / 4 * 3 <= MOST_FILE_BYTES ||
           fail(error, "for a Job, the manifest and its ca_files may have %zu KiB together", MOST_FILE_BYTES / KIB);
}

static void add_file(json_t *facts, const char *key, const char *text)
{
    json_object_set_new(facts, key, facts_base64(text, strlen(text)));
}

json_t *job_facts(const struct deployment *deployment, const struct job *job, struct error *error)
{
    const struct manifest *manifest = deployment->manifest;
    if (manifest_app_mount(manifest) == MOUNT_FUSE)
        return error_set(error, "$.components.fs.mount: a pod has no /dev/fuse, so write \"bind\" or \"readonly\""),
               NULL;
    AUTO(json_t) *facts = facts_common(deployment, error);
    if (!facts || !add_ca_files(manifest, facts, error) || !add_audit_key(deployment, facts, error))
        return NULL;
    struct port_set ports = {0};
    facts_add_ports(manifest, ROLE_NET, &ports);
    facts_add_ports(manifest, ROLE_LLM, &ports);
    port_set_add(&ports, job->repository_port);
    json_t *secrets = json_array();
    for (size_t i = 0; i < manifest->kms.secrets.count; i++)
        json_array_append_new(secrets, json_string(manifest->kms.secrets.items[i].name));
    const char *branch = job->branch ? job->branch : "";
    json_t *name = job->name ? json_string(job->name) : json_sprintf("%s-%08x", deployment->name, randombytes_random());
    json_object_update_new(
        facts,
        must(json_pack("{s:o, s:s, s:s, s:s, s:o, s:o, s:o, s:o, s:o}", "job", name, "repository", job->repository,
                       "branch", branch, "task", job->task_text.data, "command", json_list(deployment->command),
                       "secrets", secrets, "ports", port_set_to_json(&ports), "clone",
                       facts_container(deployment, "clone"), "session", facts_container(deployment, "session"))));
    add_file(facts, "repository_base64", job->repository);
    add_file(facts, "branch_base64", branch);
    add_file(facts, "task_base64", job->task_text.data);
    add_file(facts, "clone_script", embedded_job_clone_sh);
    add_file(facts, "session_script", embedded_job_session_sh);
    return TAKE(facts);
}

/* The targets whose form is a shell script: bwrap and docker. Every word from the policy is quoted. */
#include "base/path.h"
#include "base/text.h"
#include "cli/policy/translate.h"

#include <inttypes.h>

enum { DOCKER_LEAST_MEMORY_MB = 6, LARGEST_PIDS = 4194304 };

/* One line of the command: an option as it is, and up to two quoted words. */
static void add_line(struct translation *translation, const char *option, const char *first, const char *second)
{
    const char *words[] = {first, second};
    buffer_printf(&translation->form, "    %s", option);
    for (size_t i = 0; i < COUNT(words) && words[i]; i++) {
        AUTO_FREE char *quoted = text_shell_word(words[i]);
        buffer_printf(&translation->form, " %s", quoted);
    }
    buffer_append_text(&translation->form, " \\\n");
}

static void add_head(struct translation *translation, const char *operands, const char *program)
{
    buffer_printf(&translation->form, "#!/bin/sh\n# Policy %s\n# usage: sh THIS-FILE %s\nexec %s \\\n",
                  translation->policy->hash, operands, program);
}

static void add_bwrap_mounts(struct translation *translation)
{
    bool has_root = false;
    for (size_t i = 0; i < translation->share_count; i++) {
        const struct share *share = &translation->shares[i];
        AUTO_FREE char *path = translation_host_path(translation, share->path);
        has_root |= text_equal(path, "/");
        add_line(translation, share->writable ? "--bind-try" : "--ro-bind-try", path, path);
    }
    if (translation->workspace && !has_root && !path_within(translation->workspace, POLICY_WORKSPACE))
        add_line(translation, "--symlink", translation->workspace, POLICY_WORKSPACE);
    add_line(translation, "--proc /proc --dev /dev --remount-ro /dev", NULL, NULL);
    if (!has_root)
        add_line(translation, "--remount-ro /", NULL, NULL);
}

void translate_to_bwrap(struct translation *translation)
{
    const struct policy *policy = translation->policy;
    add_head(translation, "COMMAND [ARGUMENT]...",
             "bwrap --unshare-all --die-with-parent --new-session --cap-drop ALL");
    if (policy->network)
        add_line(translation, "--share-net", NULL, NULL);
    add_bwrap_mounts(translation);
    add_line(translation, "--setenv SHARNESS_AI_POLICY_HASH", policy->hash, NULL);
    add_line(translation, "--setenv SHARNESS_AI_POLICY_ID", policy->id, NULL);
    buffer_append_text(&translation->form, "    -- \"$@\"\n");

    list_add(&translation->gaps, GAP_EXEC);
    list_add(&translation->gaps,
             "a writable path is followed through symlinks, and a visible Unix socket is reachable");
    if (policy->network)
        list_add(&translation->gaps, "network.connect_tcp_ports: the whole network is open");
    if (policy->max_memory_mb != NO_CAP)
        list_add(&translation->gaps, "process.max_memory_mb");
    if (policy->max_pids != NO_CAP)
        list_add(&translation->gaps, "process.max_pids");
}

/* Docker reads --mount as one line of CSV. */
static void add_csv_field(struct buffer *line, const char *key, const char *value)
{
    buffer_printf(line, ",\"%s=", key);
    for (; *value; value++)
        buffer_append(line, *value == '"' ? "\"\"" : value, *value == '"' ? 2 : 1);
    buffer_append_text(line, "\"");
}

static void add_docker_mount(struct translation *translation, const struct share *share)
{
    if (translation_in_image(share->path)) {
        if (share->writable)
            list_printf(&translation->gaps, "files.write: %s is the image's, and stays read-only", share->path);
        return;
    }
    AUTO_FREE char *source = translation_host_path(translation, share->path);
    AUTO_BUFFER mount = {0};
    buffer_append_text(&mount, "type=bind");
    add_csv_field(&mount, "source", source);
    add_csv_field(&mount, "target", share->path);
    buffer_append_text(&mount, share->writable ? "" : ",readonly");
    add_line(translation, "--mount", buffer_text(&mount), NULL);
}

static void add_docker_caps(struct translation *translation)
{
    const struct policy *policy = translation->policy;
    int64_t megabytes = translation_memory_mb(translation, DOCKER_LEAST_MEMORY_MB);
    /* To Docker a limit of 0 is no limit. */
    int64_t pids = policy->max_pids < 1 ? 1 : policy->max_pids < LARGEST_PIDS ? policy->max_pids : LARGEST_PIDS;
    if (policy->max_memory_mb != NO_CAP)
        buffer_printf(&translation->form, "    --memory %" PRId64 "m --memory-swap %" PRId64 "m \\\n", megabytes,
                      megabytes);
    if (policy->max_memory_mb != NO_CAP && policy->max_memory_mb < megabytes)
        list_printf(&translation->gaps, "process.max_memory_mb: the least is %d", DOCKER_LEAST_MEMORY_MB);
    if (policy->max_pids != NO_CAP)
        buffer_printf(&translation->form, "    --pids-limit %" PRId64 " \\\n", pids);
}

void translate_to_docker(struct translation *translation)
{
    const struct policy *policy = translation->policy;
    add_head(translation, "IMAGE [COMMAND [ARGUMENT]...]", "docker run --rm --interactive --read-only --cap-drop ALL");
    add_line(translation, "--security-opt no-new-privileges --user \"$(id -u):$(id -g)\"", NULL, NULL);
    if (!policy->network)
        add_line(translation, "--network none", NULL, NULL);
    add_docker_caps(translation);
    for (size_t i = 0; i < translation->share_count; i++)
        add_docker_mount(translation, &translation->shares[i]);
    AUTO_FREE char *hash = text_format("SHARNESS_AI_POLICY_HASH=%s", policy->hash);
    AUTO_FREE char *id = text_format("SHARNESS_AI_POLICY_ID=%s", policy->id);
    add_line(translation, "--env", hash, NULL);
    add_line(translation, "--env", id, NULL);
    buffer_append_text(&translation->form, "    \"$@\"\n");

    list_add(&translation->gaps, GAP_EXEC);
    list_add(&translation->gaps, GAP_IMAGE);
    list_add(&translation->gaps, "files.write: a private /dev/shm is always writable");
    list_add(&translation->gaps, GAP_MISSING);
    if (policy->network)
        list_add(&translation->gaps, "network.connect_tcp_ports: the whole network is open");
}

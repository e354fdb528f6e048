/* The kubernetes target: a NetworkPolicy and a Pod, as YAML. Every text from the policy is a quoted scalar. */
#include "base/text.h"
#include "cli/policy/translate.h"

#include <inttypes.h>
#include <string.h>

/* Plain ASCII, since YAML takes some other characters as line breaks. */
static char *quote(const char *text)
{
    struct buffer quoted = {0};
    buffer_append_text(&quoted, "\"");
    for (size_t left = strlen(text), length; left; text += length, left -= length) {
        uint32_t character = 0xfffd;
        length = text_character(text, left, &character);
        length += !length;
        if (character < ' ' || character > '~')
            buffer_printf(&quoted, "\\U%08" PRIx32, character);
        else
            buffer_printf(&quoted, "%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
    }
    buffer_append_text(&quoted, "\"");
    return buffer_take(&quoted);
}

/* Kubernetes expands $(NAME) in a variable's value, and reads $$ as $. */
static char *quote_variable(const char *text)
{
    AUTO_BUFFER doubled = {0};
    for (; *text; text++)
        buffer_append(&doubled, *text == '$' ? "$$" : text, *text == '$' ? 2 : 1);
    return quote(buffer_text(&doubled));
}

static void add_head(struct translation *translation, const char *version, const char *kind, const char *name)
{
    buffer_printf(&translation->form,
                  "---\napiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n  labels: {sharness.ai/policy: %s}\n"
                  "  annotations: {sharness.ai/policy-hash: \"%s\"}\nspec:\n",
                  version, kind, name, name, translation->policy->hash);
}

static void add_network_policy(struct translation *translation, const char *name)
{
    add_head(translation, "networking.k8s.io/v1", "NetworkPolicy", name);
    buffer_printf(&translation->form,
                  "  podSelector:\n    matchLabels: {sharness.ai/policy: %s}\n  policyTypes: [Ingress, Egress]\n",
                  name);
    list_add(&translation->gaps, "network: nothing at all, unless the cluster's network plugin enforces NetworkPolicy");
    if (!translation->policy->network)
        return;
    buffer_append_text(&translation->form, "  egress:\n    - ports:\n        - {protocol: UDP, port: 53}\n");
    for (unsigned port = 1; port <= UINT16_MAX; port++)
        if (port_set_has(&translation->policy->ports, port))
            buffer_printf(&translation->form, "        - {protocol: TCP, port: %u}\n", port);
}

static void add_volume(struct translation *translation, size_t index, struct buffer *mounts, struct buffer *volumes)
{
    const struct share *share = &translation->shares[index];
    if (translation_in_image(share->path)) {
        if (share->writable)
            list_printf(&translation->gaps, "files.write: %s is the image's, and stays read-only", share->path);
        return;
    }
    AUTO_FREE char *path = quote(share->path);
    AUTO_FREE char *host_path = translation_host_path(translation, share->path);
    AUTO_FREE char *source = quote(host_path);
    buffer_printf(mounts, "        - {name: path-%zu, mountPath: %s, readOnly: %s}\n", index, path,
                  share->writable ? "false" : "true");
    if (text_equal(share->path, "/tmp"))
        buffer_printf(volumes, "    - {name: path-%zu, emptyDir: {}}\n", index);
    else
        buffer_printf(volumes, "    - {name: path-%zu, hostPath: {path: %s}}\n", index, source);
}

static void add_pod(struct translation *translation, const char *name)
{
    const struct policy *policy = translation->policy;
    AUTO_FREE char *id = quote_variable(policy->id);
    add_head(translation, "v1", "Pod", name);
    buffer_printf(&translation->form,
                  "  restartPolicy: Never\n"
                  "  automountServiceAccountToken: false\n"
                  "  enableServiceLinks: false\n"
                  "  containers:\n"
                  "    - name: command\n"
                  "      image: debian:stable-slim # replace with yours, and add its command\n"
                  "      env:\n"
                  "        - {name: SHARNESS_AI_POLICY_HASH, value: \"%s\"}\n"
                  "        - {name: SHARNESS_AI_POLICY_ID, value: %s}\n"
                  "      securityContext:\n"
                  "        runAsNonRoot: true\n"
                  "        runAsUser: 1000\n"
                  "        allowPrivilegeEscalation: false\n"
                  "        readOnlyRootFilesystem: true\n"
                  "        capabilities: {drop: [ALL]}\n"
                  "        seccompProfile: {type: RuntimeDefault}\n",
                  policy->hash, id);
    /* A limit of 0 would be no limit. */
    if (policy->max_memory_mb != NO_CAP)
        buffer_printf(&translation->form, "      resources:\n        limits: {memory: %" PRId64 "Mi}\n",
                      translation_memory_mb(translation, 1));
    AUTO_BUFFER mounts = {0};
    AUTO_BUFFER volumes = {0};
    for (size_t i = 0; i < translation->share_count; i++)
        add_volume(translation, i, &mounts, &volumes);
    if (mounts.length)
        buffer_printf(&translation->form, "      volumeMounts:\n%s  volumes:\n%s", mounts.data, volumes.data);
}

void translate_to_kubernetes(struct translation *translation)
{
    AUTO_FREE char *name = text_format("sharness-%.12s", translation->policy->hash + strlen("sha256:"));
    add_network_policy(translation, name);
    add_pod(translation, name);
    list_add(&translation->gaps, GAP_EXEC);
    list_add(&translation->gaps, GAP_IMAGE);
    list_add(&translation->gaps, "files: other paths are the node's own (hostPath); a private /dev/shm is writable");
    if (translation->policy->max_pids != NO_CAP)
        list_add(&translation->gaps, "process.max_pids: only the kubelet's podPidsLimit sets it, for a whole node");
}

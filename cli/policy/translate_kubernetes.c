/* The kubernetes target: a NetworkPolicy and a Pod, from packaging/deploy/policy-kubernetes.yaml. */
#include "base/embed.h"
#include "base/text.h"
#include "cli/policy/translate.h"
#include "cli/stencil/stencil.h"

#include <string.h>

EMBEDDED(policy_kubernetes_yaml);

static json_t *list_volumes(struct translation *translation)
{
    json_t *volumes = json_array();
    for (size_t i = 0; i < translation->share_count; i++) {
        const struct share *share = &translation->shares[i];
        if (translation_in_image(share->path)) {
            if (share->writable)
                list_printf(&translation->gaps, "files.write: %s is the image's, and stays read-only", share->path);
            continue;
        }
        AUTO_FREE char *source = translation_host_path(translation, share->path);
        json_array_append_new(volumes,
                              json_pack("{s:I, s:o, s:o, s:s, s:b}", "index", (json_int_t)i, "path",
                                        json_text(share->path), "source", json_text(source), "read_only",
                                        share->writable ? "false" : "true", "is_tmp", text_equal(share->path, "/tmp")));
    }
    return volumes;
}

void translate_to_kubernetes(struct translation *translation)
{
    const struct policy *policy = translation->policy;
    list_add(&translation->gaps, "network: nothing at all, unless the cluster's network plugin enforces NetworkPolicy");
    AUTO_FREE char *name = text_format("sharness-%.12s", policy->hash + strlen("sha256:"));
    AUTO(json_t) *facts =
        json_pack("{s:s, s:s, s:s, s:b, s:o, s:o}", "name", name, "hash", policy->hash, "id", policy->id, "network",
                  policy->network, "ports", port_set_to_json(&policy->ports), "volumes", list_volumes(translation));
    /* A limit of 0 would be no limit. */
    if (policy->max_memory_mb != NO_CAP)
        json_object_set_new(facts, "memory_mb", json_integer(translation_memory_mb(translation, 1)));
    struct error error;
    if (!stencil_fill(embedded_policy_kubernetes_yaml, &(struct stencil_scope){facts}, stencil_escape_yaml,
                      &translation->form, &error))
        abort(); /* the template is compiled in, and a policy is far too small to overflow it */
    list_add(&translation->gaps, GAP_EXEC);
    list_add(&translation->gaps, GAP_IMAGE);
    list_add(&translation->gaps, "files: other paths are the node's own (hostPath); a private /dev/shm is writable");
    if (policy->max_pids != NO_CAP)
        list_add(&translation->gaps, "process.max_pids: only the kubelet's podPidsLimit sets it, for a whole node");
}

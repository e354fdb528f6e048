#include "bash/server/service.h"
#include "shell/frame.h"

static void get_profiles(struct role *role, struct request *request)
{
    const struct service *service = role->context;
    json_t *profiles = json_object();
    for (size_t i = 0; i < service->profile_count; i++) {
        const struct profile *profile = &service->profiles[i];
        json_object_set_new(
            profiles, profile->rules->name,
            json_pack("{s:O, s:s, s:b, s:b, s:b, s:o*}", "policy", profile->rules->guest.policy.written, "hash",
                      profile->rules->guest.policy.hash, "net", profile->reaches_net, "keep_background",
                      profile->rules->keep_background, "approve", profile->rules->approve, "timeout_s",
                      profile->rules->timeout_s == ABSENT ? NULL : json_integer(profile->rules->timeout_s)));
    }
    reply_json(
        request, 200,
        json_pack("{s:s?, s:o}", "default_profile", service->manifest->bash.default_profile, "profiles", profiles));
}

const struct route bash_routes[] = {
    {"POST", ROUTE_LEAVING, .handle = role_dismiss_bridge},
    {"POST", "/v0/run", .handle_json = run_handle, .shape = &shape_run},
    {"GET", SHELL_PATH, .handle = shell_handle},
    {"GET", "/v0/profiles", .handle = get_profiles},
    {0},
};

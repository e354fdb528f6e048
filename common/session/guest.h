/* What the app and the commands of a session have in common: their view, their loopback and their variables. */
#pragma once

#include "confine/sandbox.h"
#include "session/info.h"

#define GUEST_USER "sharness"
#define GUEST_HOME "/home/" GUEST_USER
#define GUEST_BIN "/.sharness/bin" /* the shell client and forwarded programs */
#define GUEST_SHELL GUEST_BIN "/sharness-bash"
#define GUEST_RUN GUEST_BIN "/sharness-run"             /* runs a line of shell as a command */
#define GUEST_GIT_CONFIG "/.sharness/gitconfig"         /* made by sharness.workspace */
#define GUEST_OBJECTS "/.sharness/objects"              /* the person's git objects, which private git folders borrow */
#define GUEST_INSTRUCTIONS "/.sharness/instructions.md" /* for the model; the app alone has it */
#define GUEST_TRUST "/.sharness/ca.pem"
/* The bridge's socket for the shell client, in the app's own network namespace. */
#define GUEST_SHELL_SOCKET "unix:@sharness-shell"
/* Stands where a program expects a credential. */
#define GUEST_DUMMY_CREDENTIAL "sharness-holds-the-real-one"

/* The loopback port on which a guest reaches a role. They lie above the kernel's ephemeral range. */
unsigned guest_port(enum role_id role);

extern const struct diversion guest_diversion;
/* Appends where a guest that may call net has the two sockets of relay_serve_names, in that order. */
void guest_name_addresses(struct list *addresses);

/* All borrowed. Paths are the host's, and free of symlinks. */
struct guest {
    const struct guest_rules *rules;
    const struct session_info *session;
    const struct guest_mount *mount;     /* one of the session's */
    const char *tmp, *home;              /* NULL for an empty one in memory */
    bool trusts_net;                     /* it gets the session's interception certificate */
    const struct profile_rules *profile; /* NULL for the app */
    bool is_default;                     /* that profile is */
    bool has_names;                      /* its bridge serves those sockets */
    bool reports_writes;                 /* its init can serve a VIEW_BENEATH */
};

/* /tmp and the home are always private and writable. They are executable if the policy's `exec` covers /tmp. */
MUST_CHECK bool guest_plan(const struct guest *guest, struct sandbox *sandbox, struct error *error);
/* Makes a host folder for `tmp` or `home`, owned by the account. */
MUST_CHECK bool guest_make_folder(const char *path, const struct account *account, struct error *error);

/* Sets the user, home, hashes and, for a guest that may call net, the proxy, CA and `inject.env` variables. */
void guest_environment(const struct manifest *manifest, const struct policy *policy, bool reaches_net,
                       struct list *environment);
/* guest_environment, and what points the app at its roles. `shell` is the shell client, `start` is agent_start's. */
void guest_app_environment(const struct manifest *manifest, const char *shell, const json_t *start,
                           struct list *environment);
/* Removes every variable that guest_environment or the launcher sets for one sandbox's own endpoints. */
void guest_environment_clear(const struct manifest *manifest, struct list *environment);
/* Copies the variables that the rules pass from this process. */
void guest_variables_take(const struct variable_rules *rules, struct list *taken);
/* The same for every profile. */
void guest_variables_for_commands(const struct manifest *manifest, struct list *taken);
/* Sets those of `taken` that the rules pass, then the rules' own values. */
void guest_variables_apply(const struct variable_rules *rules, const struct list *taken, struct list *environment);

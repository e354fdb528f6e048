/*
 * The manifest's sections as structs. Each belongs to its manifest and never changes. An absent key reads as NULL,
 * false, an empty list, an enum's first value, or for a number ABSENT.
 */
#pragma once

#include "policy/policy.h"

#define ABSENT (-1)
#define ROWS_OF(type)                                                                                                  \
    struct {                                                                                                           \
        const type *items;                                                                                             \
        size_t count;                                                                                                  \
    }

/* A list that allows everything when it is absent, and nothing when it is empty. */
struct narrowing {
    bool is_given;
    struct list allowed;
};

/* The app and the profiles. */

struct variable_rules {
    struct list set; /* NAME=value */
    struct list pass;
};

struct port_list {
    const unsigned *items;
    size_t count;
};

bool port_list_has(const struct port_list *ports, unsigned port);

struct grants {
    struct port_list host_ports, publish_ports;
    struct list sockets, devices;
};

struct guest_rules {
    struct policy policy;
    struct variable_rules env;
    struct grants grants;
    const json_t *notes; /* free text, which may hold U+0000 */
};

struct app_rules {
    struct guest_rules guest;
    const char *kind, *provider;
    const json_t *agent; /* the manifest's own file, or the built-in one of that kind */
    bool has_own_agent;
    struct list forward, unpacks;
};

struct profile_rules {
    const char *name;
    struct guest_rules guest;
    bool net; /* decide with manifest_reaches_net */
    bool keep_background, approve;
    struct list unhide;
    int64_t approve_timeout_s, timeout_s;
};

/* The daemons. */

struct daemon_rules {
    struct policy policy;
    const char *code;
    const json_t *notes;
};

struct bash_rules {
    struct daemon_rules daemon;
    const char *default_profile;
    ROWS_OF(struct profile_rules) profiles;
};

/* A secret has `roles`, `seal_to_anyone` and `refresh_s`; a vault has `ops` and `approve`. */
struct secret_rules {
    const char *name;
    struct list roles, ops, approve;
    int64_t max_uses, refresh_s;
    bool seal_to_anyone;
    const char *source; /* as for --secret; only the launcher reads it */
};

struct kms_rules {
    struct daemon_rules daemon;
    ROWS_OF(struct secret_rules) secrets, vaults;
    struct list senders;
};

struct tool_rules {
    const char *name; /* or a glob */
    struct list pins; /* hashes, or "*" */
};

enum llm_api { API_MESSAGES, API_RESPONSES, API_CHAT, API_GEMINI, API_BEDROCK, API_VERTEX, API_COUNT };
enum llm_auth { AUTH_API_KEY, AUTH_BEARER, AUTH_AZURE, AUTH_GOOGLE, AUTH_SIGV4 };

struct provider_rules {
    enum llm_api api;
    bool names_api;
    enum llm_auth auth; /* if absent, the usual one of its API */
    const char *upstream, *secret, *region, *project;
    struct list models;
};

struct llm_rules {
    struct daemon_rules daemon;
    struct provider_rules main;
    ROWS_OF(struct provider_rules) providers; /* go through all with llm_provider */
    const char *ca_file;
    bool stored_state;
    struct list server_tools, mcp_servers, url_sources;
    ROWS_OF(struct tool_rules) tools;
    int64_t max_tokens, token_budget;
};

/* It has `secret`, or `vault` and `op`; or neither, on a row that adds no credential. */
struct inject_rules {
    const char *secret, *vault, *op, *header, *prefix, *user, *env;
};

struct host_row {
    const char *host, *address;
    int64_t port; /* decide with host_row_port */
    enum host_scheme { SCHEME_HTTPS, SCHEME_HTTP, SCHEME_TCP } scheme;
    struct narrowing methods, paths, callers, profiles;
    bool may_be_private, passes_secrets, approve, websocket, takes_get_body;
    struct inject_rules inject;
    struct list ssh_users; /* decide with logins_allow */
};

struct net_rules {
    struct daemon_rules daemon;
    const char *ca_file;
    ROWS_OF(struct host_row) hosts;
};

struct fs_rules {
    struct daemon_rules daemon;
    enum app_mount { MOUNT_READONLY, MOUNT_BIND, MOUNT_FUSE } mount; /* decide with manifest_app_mount */
    enum { READS_DIRECT, READS_SERVED } reads;
    struct list hide, protect, allow_secrets, append_only;
    const json_t *max_bytes; /* glob: number; or NULL */
    bool exec_bits;
    int64_t max_file_mb, max_files;
};

struct pattern_rule {
    const char *name, *keyword, *pattern;
};

struct filter_rules {
    ROWS_OF(struct pattern_rule) rules;
    struct list allow;
};

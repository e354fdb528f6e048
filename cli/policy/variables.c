#include "cli/policy/variables.h"

#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

enum { SHORTEST_KEY = 8 };

/* Matched in either case, against the name with '_' on both sides. */
static const char *const password_names[] = {"*PASSWORD_*", "*PASSWD_*", "*PASSPHRASE_*", "*_PASS_", "_?*SQL_PWD_"};
static const char *const key_names[] = {"*TOKEN_*",       "*SECRET_*",      "*_SECRETS_", "*_KEY_",
                                        "*API_KEY_*",     "*APIKEY_*",      "*_PAT_",     "*_AUTH_",
                                        "*_CREDENTIAL*_", "*_AUTH_CONFIG_", "*_JWT_",     "*_WEBHOOK_URL_"};
static const char *const key_values[] = {"gh[opsu]_????????????????????*", "github_pat_*",      "glpat-*", "xox[abp]-*",
                                         "sk-????????????????????*",       "*PRIVATE KEY-----*"};

static bool matches(const char *const *patterns, size_t count, const char *text, int flags)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], text, flags) == 0)
            return true;
    return false;
}

static bool has_url_password(const char *value)
{
    const char *start = strstr(value, "://");
    if (!start)
        return false;
    start += strlen("://");
    const char *at = memrchr(start, '@', strcspn(start, "/?# "));
    return at && memchr(start, ':', (size_t)(at - start));
}

bool variable_looks_secret(const char *name, const char *value)
{
    if (has_url_password(value) || matches(key_values, COUNT(key_values), value, 0))
        return true;
    /* A file that holds a secret is the policy's business. */
    if (!*value || (*value == '/' && access(value, F_OK) == 0))
        return false;
    AUTO_FREE char *padded = text_format("_%s_", name);
    return matches(password_names, COUNT(password_names), padded, FNM_CASEFOLD) ||
           (strlen(value) >= SHORTEST_KEY && matches(key_names, COUNT(key_names), padded, FNM_CASEFOLD));
}

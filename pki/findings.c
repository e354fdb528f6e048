#include "base/text.h"
#include "pki/trial.h"

#include <stdio.h>
#include <string.h>

enum { LABEL_WIDTH = 26, CELL_WIDTH = 12 };

static const char *const outcome_names[] = {
    [NO_ANSWER] = "no answer", [REFUSED] = "refused", [ACCEPTED] = "accepted", [NOT_TRIED] = "not tried"};

void findings_add(struct trial *trial, const char *check, enum role_id caller, enum role_id callee,
                  enum outcome expected, const struct sighting *sighting)
{
    json_t *agrees = sighting->outcome == NOT_TRIED ? json_null() : json_boolean(sighting->outcome == expected);
    json_array_append_new(trial->findings,
                          json_pack("{s:s, s:s?, s:s, s:s, s:s, s:o, s:o}", "check", check, "caller",
                                    caller == ROLE_NONE ? NULL : role_name(caller), "callee", role_name(callee),
                                    "expected", outcome_names[expected], "saw", outcome_names[sighting->outcome],
                                    "detail", json_text(sighting->detail.text), "ok", agrees));
}

static bool differs(const json_t *finding)
{
    return json_is_false(json_object_get(finding, "ok"));
}

bool findings_agree(const struct trial *trial)
{
    for (size_t i = 0; i < json_array_size(trial->findings); i++)
        if (differs(json_array_get(trial->findings, i)))
            return false;
    return true;
}

static char *row_label(const json_t *finding)
{
    const char *check = member_text(finding, "check"), *caller = member_text(finding, "caller");
    if (!caller)
        return text_copy(check);
    return text_equal(check, "edge") ? text_format("%s calls", caller) : text_format("%s dials %s", caller, check);
}

static const json_t *find_cell(const struct trial *trial, const char *label, enum role_id callee)
{
    for (size_t i = 0; i < json_array_size(trial->findings); i++) {
        const json_t *finding = json_array_get(trial->findings, i);
        AUTO_FREE char *own = row_label(finding);
        if (text_equal(own, label) && role_from_name(member_text(finding, "callee")) == callee)
            return finding;
    }
    return NULL;
}

/* The heading for an empty label. */
static void print_row(const struct trial *trial, const char *label)
{
    printf("%-*s", LABEL_WIDTH, label);
    for (enum role_id callee = ROLE_KMS; callee < ROLE_COUNT; callee++) {
        const json_t *cell = find_cell(trial, label, callee);
        const char *text = !*label ? role_name(callee) : cell ? member_text(cell, "saw") : "-";
        AUTO_FREE char *marked = text_format("%s%s", differs(cell) ? "!" : "", text);
        if (trial->manifest->has[callee])
            printf("%*s", CELL_WIDTH, marked);
    }
    putchar('\n');
}

static void print_table(const struct trial *trial)
{
    AUTO_LIST labels = {0};
    list_add(&labels, "");
    for (size_t i = 0; i < json_array_size(trial->findings); i++) {
        AUTO_FREE char *label = row_label(json_array_get(trial->findings, i));
        list_add_once(&labels, label);
    }
    for (size_t i = 0; i < labels.count; i++)
        print_row(trial, labels.items[i]);
}

static void print_summary(const struct trial *trial)
{
    size_t tried = 0, different = 0, total = json_array_size(trial->findings);
    for (size_t i = 0; i < total; i++) {
        const json_t *finding = json_array_get(trial->findings, i);
        tried += !json_is_null(json_object_get(finding, "ok"));
        if (!differs(finding))
            continue;
        different++;
        AUTO_FREE char *label = row_label(finding);
        AUTO_FREE char *detail = text_printable(member_text(finding, "detail"), strlen(member_text(finding, "detail")));
        printf("! %s, %s: expected %s, saw %s (%s)\n", member_text(finding, "callee"), label,
               member_text(finding, "expected"), member_text(finding, "saw"), detail);
    }
    if (different)
        printf("%zu of %zu checks differ from the manifest %s.\n", different, tried, trial->manifest->hash);
    else
        printf("All %zu checks agree with the manifest %s.\n", tried, trial->manifest->hash);
    if (!trial->authority.key)
        puts("Certificates that need the CA's key, and posing servers, are tried only without --identity.");
}

void findings_print(const struct trial *trial, bool as_json)
{
    if (as_json) {
        AUTO(json_t) *all = json_pack("{s:i, s:s, s:b, s:O}", "v", 1, "manifest", trial->manifest->hash, "ok",
                                      findings_agree(trial), "checks", trial->findings);
        return json_print(all);
    }
    print_table(trial);
    putchar('\n');
    print_summary(trial);
}

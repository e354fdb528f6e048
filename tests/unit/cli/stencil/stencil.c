#include "tests/unit/unit.h"

#include "cli/stencil/stencil.h"

#include <string.h>

static const char facts[] = "{\"name\": \"n\", \"port\": 7, \"none\": [], \"off\": false, \"tag\": \"{{name}}\","
                            "\"raw\": {\"verbatim\": \"\\\"$\"},"
                            "\"words\": [\"a\", \"b\"], \"roles\": [{\"name\": \"x\"}, {\"on\": true}]}";

TEST(templates_are_filled_or_refused)
{
    static const char *const rows[][2] = {
        {"{{name}}:{{port}}", "n:7"},
        {"{{tag}}", "{{name}}"},
        {"{{#words}}<{{.}}>{{/words}}", "<a><b>"},
        {"{{#roles}}{{name}}{{#on}}!{{/on}} {{/roles}}", "x n! "},
        {"a\n{{?words}}\nb:\n{{#words}}\n- {{.}}\n{{/words}}\n{{/words}}\nc", "a\nb:\n- a\n- b\nc"},
        {"a{{?none}}1{{/none}}{{#off}}2{{/off}}{{#absent}}3{{/absent}}{{^words}}4{{/words}}\nb", "a\nb"},
        {"{{^none}}1{{/none}}{{^off}}2{{/off}}{{^absent}}3{{/absent}}", "123"},
        {"{{raw}}", "\"$"},
        {"{{absent}}", NULL},
        {"{{words}}", NULL},
        {"{{name", NULL},
        {"{{#words}}{{", NULL},
        {"{{/words}}", NULL},
    };
    AUTO(json_t) *json = json_loads(facts, 0, NULL);
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_BUFFER output = {0};
        struct error error;
        bool filled = stencil_fill(rows[i][0], &(struct stencil_scope){json}, stencil_escape_yaml, &output, &error);
        assert_row(rows[i][1] ? filled && strcmp(buffer_text(&output), rows[i][1]) == 0 : !filled, i);
    }
}

TEST(a_value_cannot_leave_its_quotes)
{
    static const char text[] = "\"\\$%\n\xc3\xa9";
    AUTO_BUFFER yaml = {0};
    AUTO_BUFFER unit = {0};
    stencil_escape_yaml(text, &yaml);
    stencil_escape_unit(text, &unit);
    AUTO_BUFFER chart = {0};
    stencil_escape_chart("\"{{x}}", &chart);
    assert_string_equal(chart.data, "\\\"\\U0000007b\\U0000007bx}}");
    assert_string_equal(yaml.data, "\\\"\\\\$$%\\U0000000a\\U000000e9");
    assert_string_equal(unit.data, "\\\"\\\\$%%\\x0a\xc3\xa9");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(templates_are_filled_or_refused),
        cmocka_unit_test(a_value_cannot_leave_its_quotes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

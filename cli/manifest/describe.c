#include "cli/manifest/describe.h"

#include "cli/manifest/description.h"
#include "cli/manifest/template.h"

json_t *describe_manifest(const struct manifest *manifest, bool brief)
{
    AUTO(json_t) *defaults = brief ? template_defaults() : NULL;
    struct description description = {.sections = json_array(), .defaults = defaults};
    describe_guests(&description, manifest);
    describe_daemons(&description, manifest);
    describe_filter(&description, &manifest->filter);
    return description.sections;
}

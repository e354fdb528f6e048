/* Any bytes as deployed roles' lines: without a role's key, none is vouched for. */
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/audit/runs.h"
#include "tls/certificate.h"

#include <string.h>

/* In an input, this stands for the id of a certificate that the folder holds. */
#define KNOWN_ID "KNOWNCERTIFICATE"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct signers *make_signers(char id[CERTIFICATE_ID_SIZE])
{
    struct error error;
    AUTO_CREDENTIAL role = {0};
    AUTO(json_t) *files = json_object();
    AUTO_FREE char *hash = text_format("sha256:%064d", 0);
    char folder[] = "/tmp/sharness-fuzz-XXXXXX";
    if (sodium_init() < 0 || !credential_issue_role(NULL, "s", ROLE_KMS, hash, 60, &role, &error) || !mkdtemp(folder))
        abort();
    certificate_id(role.certificate, id);
    credential_export(&role, "kms", false, files);
    AUTO_FREE char *path = text_format("%s/kms.pem", folder);
    if (!file_replace(path, member_text(files, "kms.pem"), strlen(member_text(files, "kms.pem")), 0600, &error))
        abort();
    struct signers *signers = must(signers_open(folder, &error));
    unlink(path);
    rmdir(folder);
    return signers;
}

static void expect_mark(const json_t *line, void *context)
{
    (void)context;
    if (!member_flag(line, LINE_UNVERIFIED))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct signers *signers;
    static char id[CERTIFICATE_ID_SIZE];
    if (!signers)
        signers = make_signers(id);
    if (!size)
        return 0;
    AUTO_FREE char *copy = allocate(size);
    memcpy(copy, data, size);
    for (char *at = copy; (at = memmem(at, size - (size_t)(at - copy), KNOWN_ID, sizeof id - 1));)
        memcpy(at, id, sizeof id - 1);
    struct log_verdict verdict;
    struct runs_verdict more;
    FILE *input = must(fmemopen(copy, size, "r"));
    if (!runs_verify(input, signers, expect_mark, NULL, &verdict, &more) || verdict.state == LOG_FINISHED ||
        json_array_size(more.runs))
        abort();
    json_decref(more.runs);
    fclose(input);
    return 0;
}

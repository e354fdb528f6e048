/* A program from outside the project: it sees only the installed header. It composes the policies in its arguments. */
#include <sharness/policy.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct sharness_policy *parse(const char *text)
{
    char *problems;
    struct sharness_policy *policy = sharness_policy_parse(text, strlen(text), &problems);
    if (policy)
        return policy;
    puts(problems);
    free(problems);
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    struct sharness_policy *first = parse(argv[1]), *second = parse(argv[2]);
    struct sharness_policy *both = sharness_policy_intersect(first, second);
    const char *canonical = sharness_policy_canonical(both);
    char again[SHARNESS_HASH_SIZE];
    if (!sharness_document_hash(canonical, strlen(canonical), again, NULL))
        return EXIT_FAILURE;
    printf("%s\n%s\n%s\n%s\n", sharness_policy_hash(first), sharness_policy_hash(both), again,
           sharness_policy_id(both));
    printf("write %d %d %d, read %d, exec %d\n", sharness_policy_allows_path(both, SHARNESS_WRITE, "/work/out/a"),
           sharness_policy_allows_path(both, SHARNESS_WRITE, "/work/a"),
           sharness_policy_allows_path(both, SHARNESS_WRITE, "/work/out/../a"),
           sharness_policy_allows_path(both, SHARNESS_READ, "/work/a"),
           sharness_policy_allows_path(both, SHARNESS_EXEC, "/work/out/a"));
    printf("ports %d %d %d, caps %" PRId64 " %" PRId64 "\n", sharness_policy_allows_port(both, 443),
           sharness_policy_allows_port(both, 80), sharness_policy_allows_port(both, 65536 + 443),
           sharness_policy_max_memory_mb(both), sharness_policy_max_pids(both));
    sharness_policy_free(both);
    sharness_policy_free(second);
    sharness_policy_free(first);
    return EXIT_SUCCESS;
}

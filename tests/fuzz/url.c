/* An accepted URL names no IP address, and libcurl reads its origin as the same host and port. Nothing is looked up. */
#include "manifest/url.h"

#include "base/memory.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void compare_with_curl(const char *origin, const struct url *url)
{
    CURLU *parsed = must(curl_url());
    char *host = NULL, *port = NULL;
    uint64_t number;
    require(!curl_url_set(parsed, CURLUPART_URL, origin, 0) && !curl_url_get(parsed, CURLUPART_HOST, &host, 0) &&
            !curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT));
    require(text_equal(host, url->host) && text_to_number(port, UINT16_MAX, &number) && number == url->port);
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(parsed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = text_slice((const char *)data, size);
    struct url url, again;
    if (!url_parse_authority((const char *)data, size, &url))
        require(!text_has_control((const char *)data, size));
    bool leaves = url_leaves_host(text, "a.test");
    if (url_parse(text, &url))
        return 0;
    struct in_addr address;
    require(!inet_aton(url.host, &address) && (leaves || text_equal(url.host, "a.test")));
    AUTO_FREE char *origin = url_origin(&url);
    require(!url_parse(origin, &again) && text_equal(again.host, url.host) && again.port == url.port && !*again.target);
    compare_with_curl(origin, &url);
    return 0;
}

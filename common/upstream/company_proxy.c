#include "upstream/company_proxy.h"

#include "base/memory.h"
#include "base/text.h"
#include "manifest/url.h"
#include "upstream/address.h"

#include <curl/curl.h>
#include <string.h>
#include <strings.h>

enum { USUAL_PROXY_PORT = 1080 };

DEFINE_AUTO(CURLU, curl_url_cleanup)

static const char *variable(const char *lower, const char *upper)
{
    const char *value = getenv(lower);
    value = value ? value : getenv(upper);
    return value && *value ? value : NULL;
}

static bool read_url(const char *lower, const char *upper, char **url, struct port_set *ports, struct error *error)
{
    const char *value = variable(lower, upper);
    if (!value)
        return true;
    *url = url_split(value).scheme.text ? text_copy(value) : text_format("http://%s", value);
    /* libcurl dials it, so the port to open is the one that libcurl reads. */
    AUTO(CURLU) *parsed = must(curl_url());
    if (curl_url_set(parsed, CURLUPART_URL, *url, CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK)
        return fail(error, "%s is not a proxy's URL, such as http://user:password@proxy.example:3128", lower);
    char *port = NULL;
    uint64_t number;
    if (curl_url_get(parsed, CURLUPART_PORT, &port, 0) != CURLUE_OK || !text_to_number(port, UINT16_MAX, &number))
        number = text_starts(*url, "https:") ? PORT_HTTPS : USUAL_PROXY_PORT;
    curl_free(port);
    port_set_add(ports, (unsigned)number);
    return true;
}

bool company_proxy_read(struct company_proxy *proxy, struct port_set *ports, struct error *error)
{
    const char *exceptions = variable("no_proxy", "NO_PROXY");
    for (size_t length; exceptions && *(exceptions += strspn(exceptions, ", \t")); exceptions += length) {
        length = strcspn(exceptions, ", \t");
        list_adopt(&proxy->exceptions, text_slice(exceptions, length));
    }
    return read_url("https_proxy", "HTTPS_PROXY", &proxy->for_https, ports, error) &&
           read_url("http_proxy", "HTTP_PROXY", &proxy->for_http, ports, error);
}

static bool is_in_domain(const char *name, const char *domain)
{
    size_t length = strlen(name), suffix = strlen(domain);
    return suffix <= length && strcasecmp(name + length - suffix, domain) == 0 &&
           (suffix == length || name[length - suffix - 1] == '.');
}

const char *company_proxy_choose(const struct company_proxy *proxy, bool is_https, const char *host, unsigned port)
{
    const char *url = is_https ? proxy->for_https : proxy->for_http;
    if (!url || address_is_this_machine(host))
        return NULL;
    AUTO_FREE char *with_port = text_format("%s:%u", host, port);
    for (size_t i = 0; i < proxy->exceptions.count; i++) {
        const char *exception = proxy->exceptions.items[i], *domain = exception + strspn(exception, "*.");
        if (text_equal(exception, "*") || is_in_domain(host, domain) || is_in_domain(with_port, domain))
            return NULL;
    }
    return url;
}

void company_proxy_free(struct company_proxy *proxy)
{
    free(proxy->for_https);
    free(proxy->for_http);
    list_free(&proxy->exceptions);
}

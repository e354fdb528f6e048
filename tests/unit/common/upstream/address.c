#include "tests/unit/unit.h"

#include "upstream/address.h"
#include "upstream/company_proxy.h"

#include <arpa/inet.h>
#include <string.h>

static const char *restriction(const char *text)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6};
    if (inet_pton(AF_INET, text, &v4.sin_addr) == 1)
        return address_restriction((struct sockaddr *)&v4);
    assert_int_equal(inet_pton(AF_INET6, text, &v6.sin6_addr), 1);
    return address_restriction((struct sockaddr *)&v6);
}

static void expect(const char *addresses, bool is_public)
{
    AUTO_LIST each = {0};
    list_split(&each, addresses, ' ');
    for (size_t i = 0, plain = each.count; i < plain; i++) {
        uint8_t bytes[4];
        if (inet_pton(AF_INET, each.items[i], bytes) != 1)
            continue;
        list_printf(&each, "::ffff:%s", each.items[i]);
        list_printf(&each, "64:ff9b::%s", each.items[i]);
        list_printf(&each, "2002:%02x%02x:%02x%02x::1", bytes[0], bytes[1], bytes[2], bytes[3]);
    }
    for (size_t i = 0; i < each.count; i++)
        assert_row((restriction(each.items[i]) == NULL) == is_public, i);
}

TEST(both_ends_of_each_range_are_restricted_in_every_embedding)
{
    expect("0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.255.255.255 "
           "168.63.129.16 169.254.0.0 169.254.255.255 172.16.0.0 172.31.255.255 192.0.0.0 192.0.0.255 192.0.2.1 "
           "192.88.99.1 192.168.0.0 192.168.255.255 198.18.0.0 198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.0 "
           "239.255.255.255 240.0.0.0 255.255.255.255",
           false);
    expect(":: ::1 ::8.8.8.8 ::ffff:0:8.8.8.8 64:ff9b:1::1 100::1 2001::1 2001:1ff::1 2001:db8::1 3fff::1 4000:: "
           "fc00:: fdff::1 fe80::1 febf::1 fec0::1 ff02::1",
           false);
    assert_non_null(address_restriction(&(struct sockaddr){.sa_family = AF_UNIX}));
}

TEST(their_neighbours_are_public)
{
    expect("1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 169.253.255.255 "
           "169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0 "
           "223.255.255.255 2001:200::1 2001:db9::1 2600::1 2a00::1",
           true);
}

TEST(the_proxy_is_chosen_by_scheme_and_exceptions)
{
    static const struct {
        const char *host;
        unsigned port;
        bool is_proxied;
    } cases[] = {
        {"a.test", 443, true},      {"corp.test", 443, false}, {"x.corp.test", 443, false}, {"xcorp.test", 443, true},
        {"x.lab.test", 443, false}, {"p.test", 8443, false},   {"p.test", 443, true},       {"localhost", 443, false},
        {"127.0.0.1", 443, false},  {"[::1]", 443, false},     {"127.0.0.1.test", 1, true},
    };
    clearenv();
    setenv("HTTPS_PROXY", "me:word@proxy.test:3128", 1);
    setenv("no_proxy", "CORP.test, *.lab.test,p.test:8443", 1);
    struct company_proxy proxy = {0};
    struct port_set ports = {0};
    struct error error;
    assert_true(company_proxy_read(&proxy, &ports, &error) && port_set_has(&ports, 3128));
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(company_proxy_choose(&proxy, true, cases[i].host, cases[i].port) != NULL, cases[i].is_proxied);
    assert_null(company_proxy_choose(&proxy, false, "a.test", 80));
    company_proxy_free(&proxy);

    proxy = (struct company_proxy){0};
    setenv("https_proxy", "http://me:swordfish@proxy.test:port", 1);
    assert_false(company_proxy_read(&proxy, &ports, &error));
    assert_true(strstr(error.text, "https_proxy") && !strstr(error.text, "swordfish"));
    company_proxy_free(&proxy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_ends_of_each_range_are_restricted_in_every_embedding),
        cmocka_unit_test(their_neighbours_are_public),
        cmocka_unit_test(the_proxy_is_chosen_by_scheme_and_exceptions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

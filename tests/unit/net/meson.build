unit_tests += {
  'net-address': {'sources': files('address.c'), 'dependencies': upstream},
  'net-hosts': {'sources': files('hosts.c'), 'dependencies': policy},
  'net-scrub': {'sources': files('scrub.c'), 'dependencies': net},
  'net-url': {'sources': files('url.c'), 'dependencies': policy},
}
fuzzers += {
  'scrub': {'sources': files('../../fuzz/scrub.c'), 'dependencies': net},
  'url': {'sources': files('../../fuzz/url.c'), 'dependencies': [policy, libcurl]},
  'url_path': {'sources': files('../../fuzz/url_path.c'), 'dependencies': policy},
}
test_programs += {
  'without-ipv6': {'sources': files('../../support/without_ipv6.c'), 'dependencies': dependency('libseccomp')},
}

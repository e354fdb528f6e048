net = declare_dependency(
  link_with: static_library(
    'net', 'ask.c', 'effect.c', 'fetch.c', 'forward.c', 'inject.c', 'intercept.c', 'offer.c', 'proxy.c', 'refusal.c',
    'routes.c', 'screen.c', 'scrub.c',
    dependencies: [filter, keys, upstream],
  ),
  dependencies: [filter, keys, upstream],
)
programs += {'sharness.net': {'sources': files('main.c'), 'dependencies': net}}

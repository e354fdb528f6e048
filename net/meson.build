net_dependencies = [role, filter, keys, upstream]
net = declare_dependency(
  link_with: static_library(
    'net', 'fetch.c', 'forward.c', 'inject.c', 'intercept.c', 'proxy.c', 'refusal.c', 'routes.c', 'screen.c', 'scrub.c',
    dependencies: net_dependencies,
  ),
  include_directories: '.',
  dependencies: net_dependencies,
)
programs += {'sharness.net': {'sources': files('main.c'), 'dependencies': net}}

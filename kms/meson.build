kms = declare_dependency(
  link_with: static_library(
    'kms', 'given.c', 'nonces.c', 'pages.c', 'release.c', 'routes.c', 'store.c', 'vault.c', 'verdict.c',
    dependencies: keys,
  ),
  include_directories: include_directories('.'),
  dependencies: keys,
)
programs += {'sharness.kms': {'sources': files('main.c'), 'dependencies': kms}}

kms = declare_dependency(
  link_with: static_library(
    'kms', 'given.c', 'handover.c', 'import.c', 'nonces.c', 'operator.c', 'pages.c', 'release.c', 'renewal.c',
    'routes.c', 'store.c', 'vault.c', 'verdict.c', 'worker.c',
    dependencies: [keys, sealed],
  ),
  dependencies: [keys, sealed],
)
programs += {'sharness.kms': {'sources': files('main.c'), 'dependencies': kms}}

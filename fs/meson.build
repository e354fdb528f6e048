fuse = dependency('fuse3')
fs = declare_dependency(
  link_with: static_library(
    'fs', 'answers.c', 'edit.c', 'edits.c', 'fuse_server.c', 'originals.c', 'routes.c', 'service.c', 'target.c',
    dependencies: [role, survey, fuse],
  ),
  dependencies: [role, survey, fuse],
)
programs += {'sharness.fs': {'sources': files('main.c'), 'dependencies': fs}}

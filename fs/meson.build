fs_dependencies = [role, gate, dependency('fuse3')]
fs_role = declare_dependency(
  link_with: static_library(
    'fs', 'edits.c', 'originals.c', 'routes.c', 'service.c', 'target.c', 'view.c', dependencies: fs_dependencies,
  ),
  include_directories: include_directories('.'),
  dependencies: fs_dependencies,
)
programs += {'sharness.fs': {'sources': files('main.c'), 'dependencies': fs_role}}

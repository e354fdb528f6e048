workspace = declare_dependency(
  link_with: static_library(
    'workspace', 'covers.c', 'mounter.c', 'mounts.c', 'record.c', 'stage.c', 'stage_compare.c', 'watcher.c',
    dependencies: [session, survey],
  ),
  dependencies: [session, survey],
)
programs += {'sharness.workspace': {'sources': files('main.c'), 'dependencies': workspace}}

workspace = declare_dependency(
  link_with: static_library(
    'workspace', 'covers.c', 'record.c', 'stage.c', 'stage_compare.c', 'watch.c', 'workspace.c',
    dependencies: [session, survey],
  ),
  dependencies: [session, survey],
)

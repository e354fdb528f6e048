survey = declare_dependency(
  link_with: static_library(
    'survey', 'areas.c', 'git.c', 'git_config.c', 'git_index.c', 'scope.c', 'survey.c', 'widen.c',
    embed.process('../../manifests/fs-defaults.json'),
    dependencies: [confine, files],
  ),
  dependencies: [confine, files],
)

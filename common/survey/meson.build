survey = declare_dependency(
  link_with: static_library(
    'survey', 'areas.c', 'git.c', 'git_config.c', 'git_index.c', 'git_tracks.c', 'scope.c', 'survey.c', 'widen.c',
    dependencies: [confine, files, openssl],
  ),
  dependencies: [confine, files, openssl],
)

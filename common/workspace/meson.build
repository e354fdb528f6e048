workspace = declare_dependency(
  link_with: static_library(
    'workspace', 'beneath.c', 'covers.c', 'git.c', 'git_config.c', 'git_index.c', 'record.c', 'rules.c', 'stage.c',
    'stage_compare.c', 'survey.c', 'survey_widen.c', 'watch.c', 'workspace.c',
    embed.process('../../manifests/fs-defaults.json'), dependencies: [confine, libevent],
  ),
  dependencies: [confine, libevent],
)

# Apart, so that a program that only mounts the workspace does not link the scanner.
gate = declare_dependency(
  link_with: static_library('gate', 'content.c', 'gate.c', dependencies: [workspace, filter]),
  dependencies: [workspace, filter],
)

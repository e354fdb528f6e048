manifest_data = embed.process(
  '../../../manifests/fs-defaults.json',
  '../../../manifests/presets.json',
  '../../../manifests/templates/apps.json',
  '../../../manifests/templates/session.json',
  '../../../manifests/templates/system.json',
  '../../../manifests/templates/toolchains.json',
)
manifest_tools = declare_dependency(
  link_with: static_library(
    'manifest-tools', 'changes.c', 'describe.c', 'describe_print.c', 'edit.c', 'file.c', 'presets.c', 'template.c',
    'toolchains.c', manifest_data, dependencies: [confine, page, trust],
  ),
  dependencies: [confine, page, trust],
)
cli_sources += files('allow.c', 'check.c', 'diff.c', 'new.c', 'pin.c', 'show.c', 'trust.c')
cli_sources += files('why.c', 'why_host.c', 'why_path.c')
cli_dependencies += [manifest_tools, audit_log, workspace]

programs += {
  'sharness-session': {
    'sources': files('../../laptop/consent.c', '../../laptop/credential.c', '../../laptop/main.c'),
    'dependencies': manifest_tools,
  },
}

manifest_templates = embed.process(
  '../../../manifests/templates/apps.json',
  '../../../manifests/templates/session.json',
  '../../../manifests/templates/system.json',
  '../../../manifests/templates/toolchains.json',
)
manifest_tools = declare_dependency(
  link_with: static_library(
    'manifest-tools', 'file.c', 'git.c', 'template.c', 'toolchains.c', manifest_templates,
    dependencies: [launcher, policy, confine, trust],
  ),
  dependencies: [launcher, policy, confine, trust],
)
cli_sources += files('check.c', 'new.c')
cli_dependencies += manifest_tools

launcher = declare_dependency(include_directories: include_directories('.'), dependencies: base)
subdir('audit')
subdir('bridge')
subdir('signature')
subdir('trust')
subdir('session')

cli_sources = files('cli/launch.c', 'cli/main.c')
cli_dependencies = [launcher]
foreach group : ['audit', 'bash', 'filter', 'fs', 'kms', 'manifest', 'platform', 'policy']
  subdir('cli' / group)
endforeach
programs += {'sharness-ai': {'sources': cli_sources, 'dependencies': cli_dependencies}}

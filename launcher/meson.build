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
# Loading OpenSSL takes as long as building a sandbox. So sharness-ai holds only `launch` and the policy tools,
# which do without it, and hands every other command to sharness.cli.
programs += {
  'sharness-ai': {
    'sources': files('cli/launch.c', 'cli/main.c') + policy_commands, 'dependencies': foreground,
    'c_args': '-DOTHER_COMMANDS="sharness.cli"',
  },
  'sharness.cli': {'sources': cli_sources, 'dependencies': cli_dependencies},
}

policy_commands = files(
  'attempt.c', 'check.c', 'doctor.c', 'hello.c', 'layers.c', 'machine.c', 'print.c', 'probe.c', 'run.c',
  'translate.c', 'translate_claude_code.c', 'translate_kubernetes.c', 'translate_shell.c',
)
cli_sources += policy_commands
cli_dependencies += [foreground]

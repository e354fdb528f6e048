cli_sources += files('apply.c', 'changes.c', 'show.c')
cli_dependencies += [gate, session_state]

cli_sources += files('approve.c')
cli_dependencies += [session_state]

cli_sources += files('scan.c')
cli_dependencies += [filter, session_state]

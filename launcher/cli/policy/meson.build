cli_sources += files('check.c', 'layers.c', 'print.c')
cli_dependencies += [policy]

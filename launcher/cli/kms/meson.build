cli_sources += files('pki_init.c')
cli_dependencies += [pki]

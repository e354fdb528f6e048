cli_sources += files('keygen.c', 'kms.c', 'manifest_sign.c', 'pki_init.c', 'seal.c', 'sealing.c')
cli_dependencies += [pki, sealed, session_state, signature]

configure_file(input: 'sharness-demo', output: 'sharness-demo', copy: true, install_dir: get_option('bindir'))

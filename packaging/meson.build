# `sharness-ai deploy` has the templates in deploy/ compiled in; see cli/deploy.
render = [find_program('man/render.py'), find_program('scdoc')]
foreach page : [
  'sharness-ai.1', 'sharness-bash.1', 'sharness-check-edges.1', 'sharness-demo.1', 'sharness-session.1',
  'sharness-roles.8',
]
  # That page holds the program's own --help, and a program for another machine may not run here.
  if page == 'sharness-ai.1' and meson.is_cross_build()
    continue
  endif
  custom_target(
    input: 'man' / page + '.scd',
    output: page,
    command: [render, '@INPUT@', page == 'sharness-ai.1' ? executables['sharness-ai'] : []],
    depends: page == 'sharness-ai.1' ? executables['sharness.cli'] : [],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[1],
  )
endforeach
foreach name : ['bash', 'bridge', 'cli', 'fs', 'keeper', 'kms', 'launcher', 'llm', 'net', 'workspace']
  install_data('man/alias', rename: 'sharness.' + name + '.8', install_dir: get_option('mandir') / 'man8')
endforeach

foreach name : ['sharness-ai', 'sharness-check-edges', 'sharness-session']
  install_data(
    'completion/sharness-ai.bash', rename: name, install_dir: get_option('datadir') / 'bash-completion/completions',
  )
endforeach
install_data('completion/_sharness-ai', install_dir: get_option('datadir') / 'zsh/site-functions')
install_data('prometheus/alerts.yaml', install_dir: get_option('datadir') / 'sharness-ai/prometheus')
install_subdir('../docs', strip_directory: true, install_dir: get_option('datadir') / 'doc/sharness-ai')

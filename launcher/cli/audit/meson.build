page_files = embed.process(
  '../../page/canonical.js', '../../page/manifest.html', '../../page/manifest.js', '../../page/page.css',
  '../../page/page.js', '../../page/report.html', '../../page/report.js',
)
page = declare_dependency(
  link_with: static_library('page', '../../page/page.c', page_files, dependencies: [launcher, policy]),
  dependencies: [launcher, policy],
)
cli_sources += files('audit.c', 'source.c', 'status.c')
cli_dependencies += [audit_log, page, session_state]

bash_role = declare_dependency(
  link_with: static_library(
    'bash', 'admission.c', 'command_text.c', 'covers.c', 'invocation.c', 'job.c', 'link.c', 'profiles.c', 'routes.c', 'run.c',
    'seat.c', 'shell.c', 'site.c', 'spawn/leader.c', 'spawn/spawner.c', 'spawn/streams.c',
    'spawn/supervisor.c', 'spawn/tree.c',
    dependencies: [role, filter, shell, workspace],
  ),
  include_directories: include_directories('.'),
  dependencies: [role, filter, shell, workspace],
)
programs += {'sharness.bash': {'sources': files('main.c'), 'dependencies': bash_role}}

# Static, so that the app needs no loader or library for it. A sanitizer's runtime cannot be linked that way.
client_json_sources = files('client/json.c')
programs += {
  'sharness-bash': {
    'sources': [
      client_json_sources,
      embed.process('client/tools.json'),
      files(
        'client/attach.c', 'client/input.c', 'client/main.c', 'client/mcp.c', 'client/terminal.c', 'client/wire.c',
        'invocation.c', '../common/base/buffer.c', '../common/base/error.c', '../common/base/file.c',
        '../common/base/list.c', '../common/base/memory.c', '../common/base/text.c',
      ),
    ],
    'include_directories': [common, include_directories('.')],
    'link_args': '-static-pie',
    'override_options': ['b_sanitize=none'],
  },
}

bash = declare_dependency(
  link_with: static_library(
    'bash', 'invocation.c', 'server/admission.c', 'server/channels.c', 'server/command_text.c', 'server/job.c', 'server/missed.c',
    'server/plan.c', 'server/profiles.c', 'server/routes.c', 'server/run.c', 'server/running.c', 'server/shell.c',
    'server/site.c', 'server/views.c', 'spawn/leader.c', 'spawn/link.c', 'spawn/spawner.c', 'spawn/streams.c',
    'spawn/supervisor.c', 'spawn/tree.c',
    dependencies: [role, filter, shell],
  ),
  dependencies: [role, filter, shell],
)
programs += {'sharness.bash': {'sources': files('server/main.c'), 'dependencies': bash}}

# Static, so that the app needs no loader or library for it. A sanitizer's runtime cannot be linked that way.
programs += {
  'sharness-bash': {
    'sources': [
      embed.process('client/tools.json'),
      base_for_machine,
      files(
        'client/attach.c', 'client/input.c', 'client/main.c', 'client/mcp.c', 'client/terminal.c', 'client/wire.c',
        'invocation.c', '../common/base/buffer.c', '../common/base/error.c', '../common/base/file.c',
        '../common/base/list.c', '../common/base/list_environment.c', '../common/base/list_fill.c',
        '../common/base/memory.c', '../common/base/pack.c', '../common/base/text.c',
        '../common/json/outline.c', '../common/json/outline_value.c', '../common/json/quote.c',
      ),
    ],
    'include_directories': includes,
    'link_args': '-static-pie',
    'override_options': ['b_sanitize=none'],
  },
}

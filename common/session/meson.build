session = declare_dependency(
  link_with: static_library(
    'session', 'agent.c', 'carriers.c', 'guest.c', 'info.c', 'setup.c', 'ssh_agent.c', 'visit.c', 'workspace.c',
    embed.process('../../manifests/agents/claude-code.json'),
    dependencies: [confine, io],
  ),
  dependencies: [confine, io],
)

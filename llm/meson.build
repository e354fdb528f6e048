llm = declare_dependency(
  link_with: static_library(
    'llm', 'admit.c', 'ask.c', 'body.c', 'forward.c', 'meter.c', 'redact.c', 'reply.c', 'routes.c', 'tool_hash.c',
    'verdict.c',
    dependencies: [filter, keys, upstream],
  ),
  dependencies: [filter, keys, upstream],
)
programs += {'sharness.llm': {'sources': files('main.c'), 'dependencies': llm}}

llm = declare_dependency(
  link_with: static_library(
    'llm', 'admit.c', 'body.c', 'forward.c', 'meter.c', 'outline.c', 'outline_value.c', 'redact.c', 'relay.c',
    'routes.c', 'tool_hash.c', 'verdict.c',
    dependencies: [filter, keys, upstream],
  ),
  include_directories: include_directories('.'),
  dependencies: [filter, keys, upstream],
)
programs += {'sharness.llm': {'sources': files('main.c'), 'dependencies': llm}}

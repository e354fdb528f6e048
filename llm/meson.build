llm = declare_dependency(
  link_with: static_library(
    'llm', 'admit.c', 'ask.c', 'body.c', 'budget.c', 'forward.c', 'meter.c', 'meter_frames.c', 'redact.c', 'reply.c', 'routes.c',
    'select.c', 'sigv4.c', 'target.c', 'thinking.c', 'tool_hash.c', 'verdict.c', 'verdict_tools.c',
    'dialects/gemini.c', 'dialects/messages.c', 'dialects/openai.c',
    dependencies: [filter, keys, upstream],
  ),
  dependencies: [filter, keys, upstream],
)
programs += {'sharness.llm': {'sources': files('main.c'), 'dependencies': llm}}

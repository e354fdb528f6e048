embed = generator(find_program('embed.py'), output: '@PLAINNAME@.c', arguments: ['@INPUT@', '@OUTPUT@'])

base = declare_dependency(
  link_with: static_library(
    'base', 'advice.c', 'buffer.c', 'child.c', 'error.c', 'file.c', 'file_change.c', 'file_inspect.c',
    'list.c', 'list_environment.c', 'list_fill.c', 'memory.c', 'metrics.c', 'options.c',
    'pack.c', 'path.c', 'path_match.c', 'path_places.c',
    'process.c', 'process_start.c', 'refusal.c', 'secret.c', 'text.c',
    include_directories: includes, dependencies: sodium,
  ),
  include_directories: includes,
  dependencies: sodium,
)

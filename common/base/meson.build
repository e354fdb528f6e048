embed = generator(find_program('embed.py'), output: '@PLAINNAME@.c', arguments: ['@INPUT@', '@OUTPUT@'])

base = declare_dependency(
  link_with: static_library(
    'base', 'buffer.c', 'error.c', 'file.c', 'list.c', 'memory.c', 'options.c', 'path.c', 'process.c', 'secret.c',
    'text.c',
    include_directories: includes, dependencies: sodium,
  ),
  include_directories: includes,
  dependencies: sodium,
)

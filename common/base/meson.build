embed = generator(find_program('embed.py'), output: '@PLAINNAME@.c', arguments: ['@INPUT@', '@OUTPUT@'])

base_sources = files(
  'buffer.c', 'error.c', 'file.c', 'list.c', 'memory.c', 'options.c', 'path.c', 'process.c', 'socket.c', 'text.c',
)
base = declare_dependency(
  link_with: static_library('base', base_sources, 'secret.c', include_directories: common, dependencies: sodium),
  include_directories: common,
  dependencies: sodium,
)

embed = generator(find_program('embed.py'), output: '@PLAINNAME@.c', arguments: ['@INPUT@', '@OUTPUT@'])

base_for_machine = []
if host_machine.cpu_family() == 'x86'
  base_for_machine = files('sockets_i386.c')
  # For other programs in a sandbox, through LD_PRELOAD or /etc/ld.so.preload.
  shared_module('direct-sockets', 'sockets_i386.c', name_prefix: '', override_options: ['b_sanitize=none'])
endif

base = declare_dependency(
  link_with: static_library(
    'base', 'advice.c', 'buffer.c', 'child.c', 'error.c', 'file.c', 'file_change.c', 'file_inspect.c',
    'list.c', 'list_environment.c', 'list_fill.c', 'memory.c', 'metrics.c', 'options.c',
    'pace.c', 'pack.c', 'path.c', 'path_match.c', 'path_places.c',
    'process.c', 'process_start.c', 'refusal.c', 'secret.c', 'text.c', base_for_machine,
    include_directories: includes, dependencies: sodium,
  ),
  include_directories: includes,
  dependencies: sodium,
)

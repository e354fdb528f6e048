llhttp = dependency('libllhttp', required: false)
if not llhttp.found()
  # Debian 12 and Ubuntu 24.04 ship llhttp as C sources, in node-llhttp.
  llhttp_include = include_directories('/usr/share/include/llhttp', is_system: true)
  llhttp = declare_dependency(
    include_directories: llhttp_include,
    link_with: static_library(
      'llhttp', '/usr/share/llhttp/api.c', '/usr/share/llhttp/http.c', '/usr/share/llhttp/llhttp.c',
      include_directories: llhttp_include,
      # Without strict mode, version 8 takes any two bytes as the end of a chunk. Version 9 is always strict.
      c_args: ['-w', '-DLLHTTP_STRICT_MODE=1'],
    ),
  )
endif

http = declare_dependency(
  link_with: static_library(
    'http', 'client.c', 'dial.c', 'headers.c', 'headers_forward.c', 'message.c', 'outcome.c', 'relay.c', 'reply.c',
    'server.c', 'stream.c', 'takeover.c',
    dependencies: [tls, io, llhttp],
  ),
  dependencies: [tls, io],
)

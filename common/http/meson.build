llhttp = dependency('libllhttp', required: false)
if not llhttp.found()
  # Debian 12 and Ubuntu 24.04 ship llhttp as C sources, in node-llhttp.
  shared = meson.get_external_property('sys_root', '') + '/usr/share'
  llhttp_include = '-isystem@0@/include/llhttp'.format(shared)
  llhttp = declare_dependency(
    compile_args: llhttp_include,
    link_with: static_library(
      'llhttp', shared / 'llhttp/api.c', shared / 'llhttp/http.c', shared / 'llhttp/llhttp.c',
      # Without strict mode, version 8 takes any two bytes as the end of a chunk. Version 9 is always strict.
      c_args: ['-w', '-DLLHTTP_STRICT_MODE=1', llhttp_include],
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

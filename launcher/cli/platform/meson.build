stencil_sources = files('stencil.c')
cli_sources += stencil_sources + files('deploy.c', 'facts.c', 'private.c')
foreach name : [
  'compose-podman.yaml',
  'compose.txt', 'compose.yaml', 'kubernetes.gitignore', 'kubernetes-identity.yaml', 'kubernetes.txt',
  'kubernetes.yaml', 'systemd-app.service', 'systemd-bridge.service', 'systemd-role.service', 'systemd-role.socket',
  'systemd-sysusers.conf', 'systemd.target', 'systemd.txt',
]
  cli_sources += embed.process(meson.project_source_root() / 'packaging/deploy' / name)
endforeach
cli_dependencies += [confine, pki]

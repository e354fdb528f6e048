cli_data = []
foreach name : [
  'canonical.js', 'manifest.html', 'manifest.js', 'page.css', 'page.js', 'report.html', 'report.js',
]
  cli_data += embed.process('page' / name)
endforeach
foreach name : [
  'chart-actions.json', 'chart-schema.json', 'chart-values.yaml', 'chart.yaml',
  'compose-podman.yaml', 'compose.txt', 'compose.yaml', 'containers.json',
  'job-clone.sh', 'job-identity.yaml', 'job-session.sh', 'job.txt', 'job.yaml',
  'kubernetes-identity.yaml', 'kubernetes-volumes.sh', 'kubernetes.gitignore',
  'kubernetes.txt', 'kubernetes.yaml', 'policy-kubernetes.yaml',
  'systemd-app.service', 'systemd-bridge.service', 'systemd-bridge.socket', 'systemd-role.service',
  'systemd-role.socket', 'systemd-sysusers.conf', 'systemd.target', 'systemd.txt',
]
  cli_data += embed.process('../packaging/deploy' / name)
endforeach
foreach name : [
  'templates/app.json', 'templates/session.json', 'templates/upgrade.json',
]
  cli_data += embed.process('../manifests' / name)
endforeach

# For --help, from which the shells complete.
named_agents = '-DAGENT_NAMES="@0@"'.format('|'.join(agent_names))

cli = declare_dependency(
  link_with: static_library(
    'cli', 'audit/audit.c', 'audit/collected.c', 'audit/runs.c', 'audit/signers.c', 'audit/source.c',
    'changes/apply.c', 'changes/changes.c', 'changes/inert.c',
    'changes/kept.c', 'changes/plan.c', 'changes/print.c', 'changes/request.c', 'changes/show.c',
    'deploy/chart.c', 'deploy/deploy.c', 'deploy/facts.c', 'deploy/forms.c', 'deploy/job.c', 'deploy/networks.c',
    'deploy/private.c', 'doctor/attempt.c', 'doctor/doctor.c', 'doctor/hello.c', 'doctor/machine.c',
    'doctor/probe.c', 'laptop/compile.c', 'laptop/consent.c', 'laptop/model_key.c', 'laptop/overview.c',
    'manifest/agent_choice.c',
    'manifest/allow.c', 'manifest/changes.c', 'manifest/check.c', 'manifest/describe.c', 'manifest/describe_daemons.c',
    'manifest/describe_guests.c', 'manifest/describe_print.c', 'manifest/description.c', 'manifest/diff.c',
    'manifest/file.c', 'manifest/merge.c', 'manifest/new.c', 'manifest/pin.c', 'manifest/recipe.c',
    'manifest/recipe_warnings.c', 'manifest/rewrite.c', 'manifest/show.c', 'manifest/sign.c', 'manifest/template.c',
    'manifest/trust.c', 'manifest/typed.c', 'manifest/upgrade.c', 'manifest/wishes.c',
    'page/page.c', 'pki/init.c', 'policy/check.c', 'policy/layers.c', 'policy/print.c', 'policy/run.c',
    'policy/variables.c',
    'policy/translate.c', 'policy/translate_claude_code.c', 'policy/translate_kubernetes.c', 'policy/translate_shell.c',
    'scan/scan.c', 'secrets/keygen.c', 'secrets/kms.c', 'secrets/seal.c', 'secrets/sealing.c', 'session/approve.c', 'session/deployed.c',
    'session/homes.c', 'session/launch.c', 'session/setup.c', 'session/status.c',
    'stencil/stencil.c', 'why/host.c', 'why/path.c',
    'why/why.c',
    cli_data,
    c_args: named_agents,
    dependencies: [launcher, pki, workspace],
  ),
  dependencies: [launcher, pki, workspace],
)

# Loading OpenSSL takes as long as building a sandbox. So sharness-ai holds only `launch` and the policy tools,
# which do without it, and hands every other command to sharness.cli.
programs += {
  'sharness-ai': {'sources': files('main.c'), 'dependencies': cli, 'c_args': '-DOTHER_COMMANDS="sharness.cli"'},
  'sharness.cli': {'sources': files('main.c'), 'dependencies': cli},
  'sharness-session': {'sources': files('laptop/main.c'), 'dependencies': cli, 'c_args': named_agents},
}

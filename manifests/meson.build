shared_data = get_option('datadir') / 'sharness-ai'
install_data(
  'HASHES', 'allow-https-example.json', 'deny-all-example.json', 'p0-hello-world.json', 'p1-agent-session.json',
  'p2-tool-server.json', 'p3-newsroom-agent.json', 'p4-sgit.json', 'p5-web-fetch.json',
  install_dir: shared_data / 'policies',
)
install_subdir('skills', install_dir: shared_data)
# Copied into the build folder too, where `doctor` looks when it is not installed.
import('fs').copyfile('apparmor/sharness-ai', install: true, install_dir: shared_data / 'apparmor')

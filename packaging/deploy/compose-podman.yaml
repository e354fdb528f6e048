# Written by `sharness-ai deploy`.
# podman ignores systempaths=unconfined. With it, use: docker compose -f compose.yaml -f podman.yaml
services:
{{#roles}}
{{#bash}}
  bash:
    security_opt: ["unmask=/proc/*"]
{{/bash}}
{{/roles}}
  app: {}

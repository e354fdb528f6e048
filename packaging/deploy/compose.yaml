# Written by `sharness-ai deploy` for the manifest {{hash}}.
# Each edge is a network with no way out. Only net and llm are also on one that has.
{{#gaps}}
# Not held: {{.}}
{{/gaps}}
name: "{{name}}"

x-confined: &confined
  image: "{{image}}"
  user: "{{uid}}:{{gid}}"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: {{stop_seconds}}s
  mem_limit: 256m
  pids_limit: 64

x-health: &health
  # Docker can put proxy variables into every container.
  test: [CMD, curl, --noproxy, "*", --fail, --silent, "http://127.0.0.1:{{health_port}}/readyz"]
  interval: 5s
  timeout: 5s
  retries: 6

services:
{{#roles}}
  {{role}}:
    <<: *confined
    mem_limit: {{memory}}m
    pids_limit: {{processes}}
{{#bash}}
    # It builds a sandbox for each command: user namespaces, mounts in them, and a fresh /proc. It needs no capability.
    security_opt: ["no-new-privileges:true", seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
{{/bash}}
    command:
      - {{programs}}/sharness.{{role}}
      - --manifest={{config}}/manifest.json
      - --expect-hash={{hash}}
      - --identity={{config}}/identity
      - --listen=tcp:0.0.0.0:{{port}}
      - --health=tcp:127.0.0.1:{{health_port}}
      - --drain={{drain}}
      - --wait={{wait}}
{{#callees}}
      - --peer={{peer}}=tcp:{{peer}}:{{port}}
{{/callees}}
{{#secrets}}
      - --secret={{.}}=file:{{config}}/secrets/{{.}}
{{/secrets}}
{{#shares}}
      - --workspace=/work
{{/shares}}
{{#bash}}
      - --tmp=/tmp
      - --state=/var/lib/sharness-ai
{{/bash}}
{{#keeps_state}}
      - --state=/var/lib/sharness-ai
{{/keeps_state}}
{{^bash}}
      - --outer-sandbox
{{/bash}}
    healthcheck: *health
{{?callees}}
    depends_on:
{{#callees}}
      {{peer}}: {condition: service_healthy}
{{/callees}}
{{/callees}}
    networks:
{{^callers}}
      - operator-{{role}}
{{/callers}}
{{#callers}}
      - {{peer}}-{{role}}
{{/callers}}
{{#callees}}
      - {{role}}-{{peer}}
{{/callees}}
{{?ports}}
      - {{role}}-outside
{{/ports}}
    volumes:
      - ./private/manifest.json:{{config}}/manifest.json:ro
      - ./private/{{role}}:{{config}}/identity:ro
{{?secrets}}
      - ./private/secrets:{{config}}/secrets:ro
{{/secrets}}
{{#ca_file}}
      - {type: bind, source: "{{path}}", target: "{{path}}", read_only: true}
{{/ca_file}}
{{#shares}}
      - {type: {{#workspace}}bind, source: "{{.}}"{{/workspace}}{{^workspace}}volume, source: work{{/workspace}}, target: /work}
      - tmp:/tmp
{{/shares}}
{{#keeps_state}}
      - {{role}}-state:/var/lib/sharness-ai
{{/keeps_state}}
{{#bash}}
      - bash-state:/var/lib/sharness-ai
{{/bash}}

{{/roles}}
{{#guest}}
  # Holds the network namespace of the app and its bridge, so that either can restart without the other.
  app-network:
    <<: *confined
    command: [sleep, infinity]
    stop_signal: SIGKILL
{{?callees}}
    networks:
{{#callees}}
      - app-{{peer}}
{{/callees}}
{{/callees}}
{{^callees}}
    network_mode: none
{{/callees}}

  bridge:
    <<: *confined
{{#bridge}}
    mem_limit: {{memory}}m
    pids_limit: {{processes}}
{{/bridge}}
    command:
      - {{programs}}/sharness.bridge
      - --manifest={{config}}/manifest.json
      - --expect-hash={{hash}}
      - --identity={{config}}/identity
      - --health=tcp:127.0.0.1:{{health_port}}
      - --drain={{drain}}
      - --wait={{wait}}
{{#callees}}
      - --peer={{peer}}=tcp:{{peer}}:{{port}}
{{/callees}}
      - --outer-sandbox
    healthcheck: *health
    network_mode: service:app-network
{{?callees}}
    depends_on:
{{#callees}}
      {{peer}}: {condition: service_healthy}
{{/callees}}
{{/callees}}
    volumes:
      - ./private/manifest.json:{{config}}/manifest.json:ro
      - ./private/app:{{config}}/identity:ro

  app:
    <<: *confined
    mem_limit: {{memory}}m
    pids_limit: {{processes}}
    image: "{{app_image}}"
    restart: "no"
    stop_grace_period: 30s
{{?command}}
    command:
{{#command}}
      - "{{.}}"
{{/command}}
{{/command}}
{{^command}}
    command: [sleep, infinity]
    stop_signal: SIGKILL
{{/command}}
    working_dir: /work
    network_mode: service:app-network
    depends_on:
      bridge: {condition: service_healthy}
    environment:
      HOME: /home/sharness
{{#variables}}
      "{{variable}}": "{{value}}"
{{/variables}}
    volumes:
{{#reads}}
      - {type: {{#workspace}}bind, source: "{{.}}"{{/workspace}}{{^workspace}}volume, source: work{{/workspace}}, target: /work{{^writes}}, read_only: true{{/writes}}}
{{/reads}}
      - tmp:/tmp
      - app-home:/home/sharness
{{#trust}}
      - ./private/trust:{{config}}/trust:ro
{{/trust}}
{{/guest}}
{{?roles}}

  # The person's identity, for `status`, `approve` and `kms`: docker compose run --rm operator status
  operator:
    <<: *confined
    profiles: [operator]
    restart: "no"
    entrypoint:
      - sh
      - -c
      - >-
        exec {{programs}}/sharness-ai "$$@" --manifest={{config}}/manifest.json --identity={{config}}/identity
{{#roles}}
        --peer={{role}}=tcp:{{role}}:{{port}}
{{/roles}}
      - operator
    networks:
{{#networks}}
{{^leads_out}}
      - {{network}}
{{/leads_out}}
{{/networks}}
    volumes:
      - ./private/manifest.json:{{config}}/manifest.json:ro
      - ./private/launcher:{{config}}/identity:ro

networks:
{{#networks}}
  {{network}}:
    internal: {{#leads_out}}false{{/leads_out}}{{^leads_out}}true{{/leads_out}}
{{#subnet}}
    ipam: {config: [{subnet: {{.}} }]}
{{/subnet}}
{{/networks}}
{{/roles}}

volumes:
{{^workspace}}
  work: {}
{{/workspace}}
  tmp: {}
  app-home: {}
  bash-state: {}
{{#roles}}
{{#keeps_state}}
  {{role}}-state: {}
{{/keeps_state}}
{{/roles}}

# Written by `sharness-ai deploy`. Give your own values with --set or --values.
image: "{{&image}}"
{{^job}}
appImage: "{{&app_image}}"
{{/job}}
{{#job}}
repository: "{{&repository}}"
branch: "{{&branch}}"
task: "{{&task}}"
{{/job}}
# The size of the workspace's claim, and the class of every claim. An empty class is the cluster's default.
storage: "{{storage}}"
storageClass: ""
containers:
{{#roles}}
  {{container}}:
    resources: {{resources}}
    processes: {{processes}}
{{/roles}}
{{#bridge}}
  {{container}}:
    resources: {{resources}}
    processes: {{processes}}
{{/bridge}}
{{#guest}}
  {{container}}:
    resources: {{resources}}
    processes: {{processes}}
{{/guest}}
{{#clone}}
  {{container}}:
    resources: {{resources}}
    processes: {{processes}}
{{/clone}}
{{#session}}
  {{container}}:
    resources: {{resources}}
    processes: {{processes}}
{{/session}}
{{#volumes_container}}
  {{container}}:
    resources: {{resources}}
    processes: {{processes}}
{{/volumes_container}}

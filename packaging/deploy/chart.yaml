# Written by `sharness-ai deploy` for the manifest {{hash}}.
apiVersion: v2
name: "{{name}}{{#job}}-job{{/job}}"
description: {{#job}}One SHarness session as a Job{{/job}}{{^job}}SHarness's roles as Deployments{{/job}}
version: "{{version}}"
appVersion: "{{version}}"
kubeVersion: ">=1.33.0-0"

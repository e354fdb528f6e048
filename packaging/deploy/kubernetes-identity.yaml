# Written by `sharness-ai deploy`. It holds private keys: keep it out of version control.
{{#roles}}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{name}}-{{role}}-identity
  labels: {app.kubernetes.io/instance: "{{name}}", app.kubernetes.io/component: {{role}} }
type: Opaque
data:
{{#files}}
  {{file}}: "{{base64}}"
{{/files}}
{{/roles}}
{{#guest}}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{name}}-{{role}}-identity
  labels: {app.kubernetes.io/instance: "{{name}}", app.kubernetes.io/component: {{role}} }
type: Opaque
data:
{{#files}}
  {{file}}: "{{base64}}"
{{/files}}
{{/guest}}

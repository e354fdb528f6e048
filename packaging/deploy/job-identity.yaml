# Written by `sharness-ai deploy`. It holds a private key: keep it out of version control.
apiVersion: v1
kind: Secret
metadata:
  name: {{audit_secret}}
  labels: {app.kubernetes.io/instance: "{{name}}"}
type: Opaque
data:
  audit.key: "{{audit_key}}"

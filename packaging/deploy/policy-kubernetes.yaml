---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{name}}
  labels: {sharness.ai/policy: {{name}}}
  annotations: {sharness.ai/policy-hash: "{{hash}}"}
spec:
  podSelector:
    matchLabels: {sharness.ai/policy: {{name}}}
  policyTypes: [Ingress, Egress]
{{?network}}
  egress:
    - ports:
        - {protocol: UDP, port: 53}
{{#ports}}
        - {protocol: TCP, port: {{.}}}
{{/ports}}
{{/network}}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{name}}
  labels: {sharness.ai/policy: {{name}}}
  annotations: {sharness.ai/policy-hash: "{{hash}}"}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  containers:
    - name: command
      image: debian:stable-slim # replace with yours, and add its command
      env:
        - {name: SHARNESS_AI_POLICY_HASH, value: "{{hash}}"}
        - {name: SHARNESS_AI_POLICY_ID, value: "{{id}}"}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
{{?memory_mb}}
      resources:
        limits: {memory: {{memory_mb}}Mi}
{{/memory_mb}}
{{?volumes}}
      volumeMounts:
{{#volumes}}
        - {name: path-{{index}}, mountPath: "{{&path}}", readOnly: {{read_only}}}
{{/volumes}}
  volumes:
{{#volumes}}
{{?is_tmp}}
    - {name: path-{{index}}, emptyDir: {}}
{{/is_tmp}}
{{^is_tmp}}
    - {name: path-{{index}}, hostPath: {path: "{{&source}}"}}
{{/is_tmp}}
{{/volumes}}
{{/volumes}}

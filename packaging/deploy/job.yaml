# Written by `sharness-ai deploy` for the manifest {{hash}}.
apiVersion: v1
kind: ConfigMap
metadata:
  name: "{{job}}"
  labels: {app.kubernetes.io/instance: "{{name}}", sharness-ai/job: "{{job}}"}
immutable: true
binaryData:
  manifest.json: "{{manifest_base64}}"
  repository: "{{repository_base64}}"
  branch: "{{branch_base64}}"
  task: "{{task_base64}}"
  volumes.sh: "{{volumes_script}}"
  clone.sh: "{{clone_script}}"
  session.sh: "{{session_script}}"
{{#ca_files}}
  {{role}}-roots.pem: "{{base64}}"
{{/ca_files}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: "{{job}}"
  labels: {app.kubernetes.io/instance: "{{name}}", sharness-ai/job: "{{job}}"}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: "{{storage}}"} }
{{#storage_class}}
  {{.}}
{{/storage_class}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: "{{job}}"
  labels: {app.kubernetes.io/instance: "{{name}}", sharness-ai/job: "{{job}}"}
spec:
  podSelector:
    matchLabels: {sharness-ai/job: "{{job}}"}
  policyTypes: [Ingress, Egress]
  ingress: []
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports:
{{#ports}}
        - port: {{.}}
{{/ports}}
      to:
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: "{{job}}"
  labels: {app.kubernetes.io/instance: "{{name}}", sharness-ai/job: "{{job}}"}
spec:
  # A second try would spend the budget again, on a workspace that the first has changed.
  backoffLimit: 0
  template:
    metadata:
      labels: {app.kubernetes.io/instance: "{{name}}", sharness-ai/job: "{{job}}"}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      hostUsers: false
      securityContext:
        runAsNonRoot: true
        runAsUser: {{uid}}
        runAsGroup: {{gid}}
        fsGroup: {{gid}}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
{{#volumes_container}}
        - name: volumes
          image: "{{&image}}"
          command: [prlimit, --nproc={{processes}}, sh, {{config}}/job/volumes.sh]
          resources: {{resources}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: job, mountPath: {{config}}/job, readOnly: true}
            - {name: results, mountPath: /volumes/results}
            - {name: tmp, mountPath: /volumes/tmp}
            - {name: home, mountPath: /volumes/home}
{{/volumes_container}}
{{#clone}}
        - name: clone
          image: "{{&image}}"
          command: [prlimit, --nproc={{processes}}, sh, {{config}}/job/clone.sh]
          env:
            - {name: GIT_CONFIG_GLOBAL, value: {{config}}/git/config}
          resources: {{resources}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: job, mountPath: {{config}}/job, readOnly: true}
            - {name: git, mountPath: {{config}}/git, readOnly: true}
            - {name: results, mountPath: /results, subPath: sharness-1}
{{/clone}}
      containers:
{{#session}}
        - name: session
          image: "{{&image}}"
          command: [prlimit, --nproc={{processes}}, sh, {{config}}/job/session.sh]
          args:
            - --manifest={{config}}/job/manifest.json
            - --expect-hash={{hash}}
{{#secrets}}
            - --secret={{.}}=file:/run/config/sharness-ai/secrets/{{.}}
{{/secrets}}
            - --
{{#command}}
            - "{{.}}"
{{/command}}
          env:
            - {name: HOME, value: /home/sharness}
            - {name: XDG_CONFIG_HOME, value: /run/config}
          resources: {{resources}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            # The launcher builds sandboxes: user namespaces, mounts in them, and a fresh /proc.
            procMount: Unmasked
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
          volumeMounts:
            - {name: job, mountPath: {{config}}/job, readOnly: true}
{{#ca_files}}
            - {name: job, mountPath: "{{&path}}", subPath: {{role}}-roots.pem, readOnly: true}
{{/ca_files}}
            # The keys lie in the config folder, which no grant shows to a sandbox.
            - {name: config, mountPath: /run/config/sharness-ai}
            - {name: audit, mountPath: /run/config/sharness-ai/audit.key, subPath: audit.key, readOnly: true}
{{?secrets}}
            - {name: secrets, mountPath: /run/config/sharness-ai/secrets, readOnly: true}
{{/secrets}}
            - {name: results, mountPath: /results, subPath: sharness-1}
            - {name: tmp, mountPath: /tmp, subPath: sharness-1}
            - {name: home, mountPath: /home/sharness, subPath: sharness-1}
{{/session}}
      volumes:
        - {name: job, configMap: {name: "{{job}}"} }
        - {name: config, emptyDir: {medium: Memory} }
        - {name: audit, secret: {secretName: {{audit_secret}}, defaultMode: 288} }
        - {name: git, secret: {secretName: {{name}}-git, defaultMode: 288, optional: true} }
{{?secrets}}
        - {name: secrets, secret: {secretName: {{name}}-secrets, defaultMode: 288} }
{{/secrets}}
        - {name: results, persistentVolumeClaim: {claimName: "{{job}}"} }
        - {name: tmp, emptyDir: {} }
        - {name: home, emptyDir: {} }
---
# Nothing can be copied from a pod that has ended. Scale this to 1 to read the results.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "{{job}}-results"
  labels: {app.kubernetes.io/instance: "{{name}}", sharness-ai/job: "{{job}}"}
spec:
  replicas: 0
  selector:
    matchLabels: {sharness-ai/job: "{{job}}", app.kubernetes.io/component: results}
  template:
    metadata:
      labels: {sharness-ai/job: "{{job}}", app.kubernetes.io/component: results}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 1
      hostUsers: false
      securityContext:
        runAsNonRoot: true
        runAsUser: {{uid}}
        runAsGroup: {{gid}}
        seccompProfile: {type: RuntimeDefault}
      containers:
{{#volumes_container}}
        - name: results
          image: "{{&image}}"
          command: [prlimit, --nproc={{processes}}, sleep, infinity]
          resources: {{resources}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: results, mountPath: /results, subPath: sharness-1, readOnly: true}
{{/volumes_container}}
      volumes:
        - {name: results, persistentVolumeClaim: {claimName: "{{job}}"} }

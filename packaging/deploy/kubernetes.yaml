# Written by `sharness-ai deploy` for the manifest {{hash}}.
# The Services come before the pods, which find them through variables: so only net and llm need DNS.
{{#gaps}}
# Not held: {{.}}
{{/gaps}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{name}}-config
  labels: {app.kubernetes.io/instance: "{{name}}"}
binaryData:
  manifest.json: "{{manifest_base64}}"
  volumes.sh: "{{volumes_script}}"
{{#guest}}
{{#trust}}
  trust.pem: "{{.}}"
{{/trust}}
{{/guest}}
{{#roles}}
{{#ca_file}}
  {{role}}-roots.pem: "{{base64}}"
{{/ca_file}}
{{/roles}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{name}}-work
  labels: {app.kubernetes.io/instance: "{{name}}"}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: "{{storage}}"} }
{{#storage_class}}
  {{.}}
{{/storage_class}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{name}}-tmp
  labels: {app.kubernetes.io/instance: "{{name}}"}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 5Gi}}
{{#storage_class}}
  {{.}}
{{/storage_class}}
{{#roles}}
{{#keeps_state}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{name}}-{{role}}-state
  labels: {app.kubernetes.io/instance: "{{name}}"}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
{{#storage_class}}
  {{.}}
{{/storage_class}}
{{/keeps_state}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{name}}-{{role}}
  labels: {app.kubernetes.io/instance: "{{name}}", app.kubernetes.io/component: {{role}} }
spec:
  selector: {app.kubernetes.io/instance: "{{name}}", app.kubernetes.io/component: {{role}} }
  ports:
    - {name: mutual-tls, port: {{port}} }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{name}}-{{role}}
  labels: {app.kubernetes.io/instance: "{{name}}", app.kubernetes.io/component: {{role}} }
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/instance: "{{name}}", app.kubernetes.io/component: {{role}} }
  policyTypes: [Ingress, Egress]
  ingress:
{{#callers}}
    - ports: [{port: {{port}} }]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/instance: "{{name}}", app.kubernetes.io/component: {{peer}} }
{{/callers}}
    - ports: [{port: {{health_port}} }]
      from:
        - namespaceSelector:
            matchLabels: {sharness-ai/scraper: "true"}
  egress:{{^callees}}{{^ports}} []{{/ports}}{{/callees}}
{{#callees}}
    - ports: [{port: {{port}} }]
      to:
        - podSelector:
            matchLabels: {app.kubernetes.io/instance: "{{name}}", app.kubernetes.io/component: {{peer}} }
{{/callees}}
{{?ports}}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports:
{{#ports}}
        - port: {{.}}
{{/ports}}
      to:
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
{{/ports}}
{{/roles}}
{{#guest}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{name}}-app
  labels: {app.kubernetes.io/instance: "{{name}}", app.kubernetes.io/component: app}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/instance: "{{name}}", app.kubernetes.io/component: app}
  policyTypes: [Ingress, Egress]
  ingress:
    # A label of its own: while the bridge is down the app can take this port, and so could answer the scraper.
    - ports: [{port: {{health_port}} }]
      from:
        - namespaceSelector:
            matchLabels: {sharness-ai/bridge-scraper: "true"}
  egress:{{^callees}} []{{/callees}}
{{#callees}}
    - ports: [{port: {{port}} }]
      to:
        - podSelector:
            matchLabels: {app.kubernetes.io/instance: "{{name}}", app.kubernetes.io/component: {{peer}} }
{{/callees}}
{{/guest}}
{{#roles}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{name}}-{{role}}
  labels: {app.kubernetes.io/instance: "{{name}}", app.kubernetes.io/component: {{role}} }
spec:
  # One at a time: approvals live in the process, and a second replica is refused the counts.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/instance: "{{name}}", app.kubernetes.io/component: {{role}} }
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: "{{name}}"
        app.kubernetes.io/component: {{role}}
{{#shares}}
        sharness-ai/workspace: "{{name}}"
{{/shares}}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "{{health_port}}"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: true
      terminationGracePeriodSeconds: {{stop_seconds}}
      # In a user namespace, prlimit counts this pod's processes and no others.
      hostUsers: false
{{#shares}}
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {sharness-ai/workspace: "{{name}}"}
{{/shares}}
      securityContext:
        runAsNonRoot: true
        runAsUser: {{uid}}
        runAsGroup: {{gid}}
        fsGroup: {{gid}}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
{{?folders}}
      initContainers:
{{#volumes_container}}
        - name: volumes
          image: "{{&image}}"
          command: [prlimit, --nproc={{processes}}, sh, {{config}}/volumes.sh]
          resources: {{resources}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: {{config}}/volumes.sh, subPath: volumes.sh, readOnly: true}
{{#folders}}
            - {name: {{.}}, mountPath: /volumes/{{.}} }
{{/folders}}
{{/volumes_container}}
{{/folders}}
      containers:
        - name: {{role}}
          image: "{{&image}}"
          command: [prlimit, --nproc={{processes}}, {{programs}}/sharness.{{role}}]
          args:
            - --manifest={{config}}/manifest.json
            - --expect-hash={{hash}}
            - --identity={{config}}/identity
            - --listen=tcp:0.0.0.0:{{port}}
            - --health=tcp:0.0.0.0:{{health_port}}
            - --drain={{drain}}
            - --wait={{wait}}
{{#callees}}
            - --peer={{peer}}=tcp:$({{host_variable}}):{{port}}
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
          ports:
            - {name: mutual-tls, containerPort: {{port}} }
            - {name: health, containerPort: {{health_port}} }
          readinessProbe: {httpGet: {path: /readyz, port: health}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /livez, port: health}, timeoutSeconds: 5, failureThreshold: 6}
          resources: {{resources}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{#bash}}
            # It builds a sandbox for each command: user namespaces, mounts in them, and a fresh /proc.
            procMount: Unmasked
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
{{/bash}}
          volumeMounts:
            - {name: config, mountPath: {{config}}/manifest.json, subPath: manifest.json, readOnly: true}
            - {name: identity, mountPath: {{config}}/identity, readOnly: true}
{{?secrets}}
            - {name: secrets, mountPath: {{config}}/secrets, readOnly: true}
{{/secrets}}
{{#ca_file}}
            - {name: config, mountPath: "{{&path}}", subPath: {{role}}-roots.pem, readOnly: true}
{{/ca_file}}
{{#shares}}
            - {name: work, subPath: sharness-1, mountPath: /work}
            - {name: tmp, subPath: sharness-1, mountPath: /tmp}
{{/shares}}
{{#keeps_state}}
            - {name: state, mountPath: /var/lib/sharness-ai}
{{/keeps_state}}
{{#bash}}
            - {name: state, subPath: sharness-1, mountPath: /var/lib/sharness-ai}
{{/bash}}
      volumes:
        - {name: config, configMap: {name: {{name}}-config}}
        - {name: identity, secret: {secretName: {{name}}-{{role}}-identity, defaultMode: 288}}
{{?secrets}}
        - {name: secrets, secret: {secretName: {{name}}-secrets, defaultMode: 288}}
{{/secrets}}
{{#shares}}
        - {name: work, persistentVolumeClaim: {claimName: {{name}}-work}}
        - {name: tmp, persistentVolumeClaim: {claimName: {{name}}-tmp}}
{{/shares}}
{{#keeps_state}}
        - {name: state, persistentVolumeClaim: {claimName: {{name}}-{{role}}-state}}
{{/keeps_state}}
{{#bash}}
        - {name: state, emptyDir: {}}
{{/bash}}
{{/roles}}
{{#guest}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{name}}-app
  labels: {app.kubernetes.io/instance: "{{name}}", app.kubernetes.io/component: app}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/instance: "{{name}}", app.kubernetes.io/component: app}
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: "{{name}}"
        app.kubernetes.io/component: app
        sharness-ai/workspace: "{{name}}"
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "{{health_port}}"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: true
      hostUsers: false
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {sharness-ai/workspace: "{{name}}"}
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
          command: [prlimit, --nproc={{processes}}, sh, {{config}}/volumes.sh]
          resources: {{resources}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: {{config}}/volumes.sh, subPath: volumes.sh, readOnly: true}
{{#folders}}
            - {name: {{.}}, mountPath: /volumes/{{.}} }
{{/folders}}
{{/volumes_container}}
{{#bridge}}
        # A sidecar: it starts before the app and stops after it. The app's key is mounted here alone.
        - name: bridge
          restartPolicy: Always
          image: "{{&image}}"
          command: [prlimit, --nproc={{processes}}, {{programs}}/sharness.bridge]
          args:
            - --manifest={{config}}/manifest.json
            - --expect-hash={{hash}}
            - --identity={{config}}/identity
            - --health=tcp:0.0.0.0:{{health_port}}
            - --wait={{wait}}
{{#callees}}
            - --peer={{peer}}=tcp:$({{host_variable}}):{{port}}
{{/callees}}
            - --outer-sandbox
          startupProbe:
            {httpGet: {path: /readyz, port: {{health_port}} }, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /livez, port: {{health_port}} }, timeoutSeconds: 5, failureThreshold: 6}
          resources: {{resources}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: {{config}}/manifest.json, subPath: manifest.json, readOnly: true}
            - {name: identity, mountPath: {{config}}/identity, readOnly: true}
{{/bridge}}
      containers:
        - name: app
          image: "{{&app_image}}"
          command: [prlimit, --nproc={{processes}}, --]
          args:{{^command}} [sleep, infinity]{{/command}}
{{#command}}
            - "{{.}}"
{{/command}}
          workingDir: /work
          resources: {{resources}}
          env:
            - {name: HOME, value: /home/sharness}
{{#variables}}
            - {name: "{{variable}}", value: "{{value}}"}
{{/variables}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
{{#reads}}
            - {name: work, subPath: sharness-1, mountPath: /work{{^writes}}, readOnly: true{{/writes}} }
{{/reads}}
            - {name: tmp, subPath: sharness-1, mountPath: /tmp}
            - {name: home, subPath: sharness-1, mountPath: /home/sharness}
{{#trust}}
            - {name: trust, mountPath: {{config}}/trust, readOnly: true}
{{/trust}}
      volumes:
        - {name: config, configMap: {name: {{name}}-config}}
        - {name: identity, secret: {secretName: {{name}}-app-identity, defaultMode: 288}}
        - {name: work, persistentVolumeClaim: {claimName: {{name}}-work}}
        - {name: tmp, persistentVolumeClaim: {claimName: {{name}}-tmp}}
        - {name: home, emptyDir: {}}
{{#trust}}
        - {name: trust, configMap: {name: {{name}}-config, items: [{key: trust.pem, path: ca.pem}]} }
{{/trust}}
{{/guest}}

apiVersion: v1
kind: Service
metadata: {name: orchestrator}
spec:
  selector: {app: orchestrator-controller}
  ports: [{name: https, port: 7700}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: orchestrator}
spec:
  serviceName: orchestrator
  replicas: 1                  # the database has one holder
  selector: {matchLabels: {app: orchestrator-controller}}
  template:
    metadata: {labels: {app: orchestrator-controller}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: orchestrator  # built from the Dockerfile
          args: [controller, --listen, ":7700", --data, /data/orchestrator, --log-format, json]
          ports: [{containerPort: 7700}]
          readinessProbe: {httpGet: {path: /healthz, port: 7700, scheme: HTTPS}}
          resources: {requests: {cpu: 1, memory: 2Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}

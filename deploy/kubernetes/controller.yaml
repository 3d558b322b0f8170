# The controller, with its database on a volume. docs/fleet.md has the steps.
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
          image: orchestrator:local  # built from the Dockerfile
          args: [controller, --listen, ":7700", --data, /data/orchestrator, --log-format, json,
                 --tls-name, orchestrator, --tls-name, orchestrator.$(NAMESPACE),
                 --tls-name, orchestrator.$(NAMESPACE).svc, --tls-name, orchestrator.$(NAMESPACE).svc.cluster.local]
          env:
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            # For commands under kubectl exec. Without a named controller, submit would run its plan in this pod.
            - {name: ORCHESTRATOR_CONTROLLER, value: "localhost:7700"}
            - {name: ORCHESTRATOR_TOKEN, value: /data/orchestrator/admin.token}
          ports: [{containerPort: 7700}]
          readinessProbe: {httpGet: {path: /healthz, port: 7700, scheme: HTTPS}, periodSeconds: 2}
          resources: {requests: {cpu: 1, memory: 2Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}

# The controller's claim gets this. It is local and no hostPath, whose owner fsGroup would not change.
apiVersion: v1
kind: PersistentVolume
metadata: {name: controller}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Ti}
  local: {path: /var/lib/volume}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [node]}]}]}}
---
# A machine that cannot confine a pod, or route it to a Service, shows it here and not in the test.
apiVersion: v1
kind: Pod
metadata: {name: probe}
spec:
  restartPolicy: Never
  securityContext: {seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: probe
      image: localhost/pause:1
      command: [sh, -c, 'until nc -w 1 kubernetes.default 443 < /dev/null; do sleep 0.5; done']

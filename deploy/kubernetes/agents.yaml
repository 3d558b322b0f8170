# Agents as one-GPU pods. Each runs in the engine's own image, so that a plan's commands find the engine.
apiVersion: apps/v1
kind: Deployment
metadata: {name: orchestrator-agent}
spec:
  replicas: 4
  selector: {matchLabels: {app: orchestrator-agent}}
  template:
    metadata: {labels: {app: orchestrator-agent}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 180
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      initContainers:
        - name: copy-binary
          image: orchestrator  # built from the Dockerfile
          command: [cp, /usr/local/bin/orchestrator, /orchestrator/orchestrator]
          volumeMounts: [{name: orchestrator, mountPath: /orchestrator}]
      containers:
        - name: agent
          image: vllm/vllm-openai:v0.11.0
          command: [/orchestrator/orchestrator, agent, --controller, "orchestrator:7700", --token-file, /token/agent.token,
                    --data, /orchestrator/data, --name, $(POD_NAME), --label, host=$(NODE_NAME), --log-format, json]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          # No CPU limit: a throttled client would report its own delay as the server's.
          resources: {requests: {cpu: 8, memory: 48Gi}, limits: {nvidia.com/gpu: 1}}
          volumeMounts:
            - {name: orchestrator, mountPath: /orchestrator}
            - {name: token, mountPath: /token, readOnly: true}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - {name: orchestrator, emptyDir: {}}
        - {name: token, secret: {secretName: orchestrator-agent}}
        - {name: shared-memory, emptyDir: {medium: Memory}}

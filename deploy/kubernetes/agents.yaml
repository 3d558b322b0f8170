# Agents as one-GPU pods. Each runs in the engine's own image, so that a plan's commands find the engine.
# docs/fleet.md has the steps.
apiVersion: apps/v1
kind: Deployment
metadata: {name: orchestrator-agent}
spec:
  replicas: 4
  # An old pod goes first, since a new one may need its GPU.
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 25%}}
  selector: {matchLabels: {app: orchestrator-agent}}
  template:
    metadata: {labels: {app: orchestrator-agent}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 180  # just over the agent's --grace
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: copy-binary
          image: orchestrator:local  # built from the Dockerfile
          command: [cp, /usr/local/bin/orchestrator, /orchestrator/orchestrator]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: binary, mountPath: /orchestrator}]
      containers:
        - name: agent
          image: vllm/vllm-openai:v0.36.0
          command: [/orchestrator/orchestrator, agent, --controller, "orchestrator:7700", --data, /home/agent/data,
                    --name, $(POD_NAME), --label, host=$(NODE_NAME), --address, $(POD_IP), --log-format, json]
          workingDir: /home/agent
          env:
            # A variable and not a file: the agent keeps its environment from a plan's commands.
            - {name: ORCHESTRATOR_TOKEN, valueFrom: {secretKeyRef: {name: orchestrator-agent, key: agent.token}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            # The image does not know this user. Engines keep models and caches under HOME, and PyTorch asks for USER.
            - {name: HOME, value: /home/agent}
            - {name: USER, value: agent}
          # No CPU limit: a throttled client would report its own delay as the server's.
          resources: {requests: {cpu: 8, memory: 48Gi}, limits: {nvidia.com/gpu: 1}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            # Read-only, or a plan could replace the program that gets the token at the next restart.
            - {name: binary, mountPath: /orchestrator, readOnly: true}
            - {name: home, mountPath: /home/agent}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - {name: binary, emptyDir: {}}
        - {name: home, emptyDir: {}}
        - {name: shared-memory, emptyDir: {medium: Memory}}

# `joulemark metrics` on every node. See docs/metrics.md.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: joulemark-metrics
  labels: &labels
    app.kubernetes.io/name: joulemark-metrics
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9877"
    spec:
      # Where NVIDIA's runtime is not the default one:
      # runtimeClassName: nvidia
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
          effect: NoSchedule
      containers:
        - name: metrics
          image: joulemark:0.1.0 # Build deploy/Dockerfile, and name your registry here.
          # An estimate would be for this pod's limits, and not for the node.
          args: ["metrics", "--listen=[$(POD_IP)]:9877", "--label=node=$(NODE)", "--no-estimates"]
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            # A container's own /sys has the CPU's counters masked.
            - {name: JOULEMARK_SYSFS_ROOT, value: /host/sys}
            # This shows all GPUs without taking any from the scheduler.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          ports:
            - {name: metrics, containerPort: 9877}
          readinessProbe:
            httpGet: {path: /metrics, port: metrics}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsUser: 0 # It owns the CPU's counters, and needs no capability to read them.
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: sys, mountPath: /host/sys, readOnly: true}
      volumes:
        - name: sys
          hostPath: {path: /sys, type: Directory}

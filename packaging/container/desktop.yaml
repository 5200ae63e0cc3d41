# One desktop in one pod. docs/containers.md says what to change, and how to make the secret.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: desktop-home
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: desktop
spec:
  replicas: 1
  strategy: {type: Recreate}  # two pods must never share the home
  selector:
    matchLabels: {app: desktop}
  template:
    metadata:
      labels: {app: desktop}
    spec:
      # Whoever has the link has a terminal in this pod.
      automountServiceAccountToken: false
      enableServiceLinks: false
      # runtimeClassName: nvidia  # unless that is the node's default runtime
      securityContext:
        # supplementalGroups: [104]  # the group that owns the node's /dev/dri/renderD128
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch  # or each start would open up private files
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: desktop
          image: localhost/punktd
          imagePullPolicy: IfNotPresent
          args: [--monitor, 1920x1080]
          env:
            - {name: PUNKTD_WEB_URL, value: "https://desktop.example.org/"}
            # Where the ingress controller and Prometheus call from: the cluster's pod network.
            - {name: PUNKTD_WEB_PROXY, value: 10.244.0.0/16}
            - {name: PUNKTD_WEB_TOKEN_FILE, value: /etc/punktd-secret/token}
            - {name: PUNKTD_WEB_METRICS_TOKEN_FILE, value: /etc/punktd-secret/metrics-token}
          ports:
            - {name: web, containerPort: 8420}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits:
              memory: 8Gi
              nvidia.com/gpu: 1
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 1000
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          readinessProbe:
            httpGet: {path: /healthz, port: web}
            periodSeconds: 5
            timeoutSeconds: 3
          # A restart closes the user's programs, so it takes a daemon that is silent for a minute.
          livenessProbe:
            exec: {command: [punktd, status]}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          volumeMounts:
            - {name: home, mountPath: /home/desktop}
            - {name: secret, mountPath: /etc/punktd-secret, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: home, persistentVolumeClaim: {claimName: desktop-home}}
        - {name: secret, secret: {secretName: desktop, optional: false}}
        - {name: tmp, emptyDir: {}}
        # The compositor's buffers are here, and soon outgrow the usual 64 MiB.
        - {name: shm, emptyDir: {medium: Memory}}
---
apiVersion: v1
kind: Service
metadata:
  name: desktop
spec:
  selector: {app: desktop}
  ports:
    - {name: web, port: 8420, targetPort: web}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: desktop
spec:
  # ingressClassName: nginx  # unless the cluster has a default class
  tls:
    - {hosts: [desktop.example.org], secretName: desktop-tls}
  rules:
    - host: desktop.example.org
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: desktop, port: {name: web}}}}
---
# /metrics needs a token, which the prometheus.io annotations cannot carry. This one opens
# nothing else.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: desktop
  # labels: {release: prometheus}  # kube-prometheus-stack selects only its own release's
spec:
  selector:
    matchLabels: {app: desktop}
  podMetricsEndpoints:
    - port: web
      path: /metrics
      authorization:
        credentials: {name: desktop, key: metrics-token}

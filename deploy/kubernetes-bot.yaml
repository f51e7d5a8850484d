# The bot itself, as one `serve` on SQLite. Build deploy/bot.Dockerfile, push it and name it below. Then:
#   kubectl apply -f deploy/kubernetes.yaml
#   kubectl -n shellhand create secret generic shellhand --from-file=.env
#   kubectl -n shellhand create configmap shellhand --from-file=shellhand.toml
#   kubectl apply -f deploy/kubernetes-bot.yaml
# shellhand.toml needs sandbox = "kubernetes" and the sandboxes' `image`.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shellhand, namespace: shellhand}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shellhand, namespace: shellhand}
spec:
  replicas: 1
  strategy: {type: Recreate} # On SQLite, a second `serve` is refused.
  selector:
    matchLabels: {app: shellhand}
  template:
    metadata:
      labels: {app: shellhand}
    spec:
      serviceAccountName: shellhand
      securityContext:
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch # Otherwise each start would open the bot's keys to the group.
      containers:
        - name: serve
          image: registry.example.com/shellhand:1
          workingDir: /settings
          env:
            # The volume's top folder is root's, so the bot could not make that one private.
            - {name: SHELLHAND_HOME, value: /var/lib/shellhand/home}
          ports:
            - {name: http, containerPort: 8080}
          # There is no liveness probe, since /healthz also fails while Slack is down, which no restart mends.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          volumeMounts:
            - {name: state, mountPath: /var/lib/shellhand}
            - {name: settings, mountPath: /settings, readOnly: true}
      volumes:
        - name: state
          persistentVolumeClaim: {claimName: shellhand}
        - name: settings
          projected:
            defaultMode: 0440
            sources:
              - secret: {name: shellhand}
              - configMap: {name: shellhand}

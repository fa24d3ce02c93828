# Three standing workers, at caravan-0.caravan to caravan-2.caravan. They need the cluster's key:
#
#   caravan key
#   kubectl create secret generic caravan-key --from-file=key="$HOME/.config/caravan/key"
#   kubectl apply -f deploy/kubernetes/workers.yaml
#
# Checked against Kubernetes' schemas, but not run on a cluster.
apiVersion: v1
kind: Service
metadata:
  name: caravan
spec:
  clusterIP: None
  selector:
    app: caravan-worker
  ports:
    - name: worker
      port: 9990
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: caravan
spec:
  serviceName: caravan
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: caravan-worker
  template:
    metadata:
      labels:
        app: caravan-worker
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
      # Workers on one machine would share its memory bus, which is what limits them.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: caravan-worker
      containers:
        - name: worker
          image: caravan:latest
          imagePullPolicy: IfNotPresent
          args: [worker, --cache-dir, /cache, --cache-size, 18G]
          env:
            - name: CARAVAN_KEY
              valueFrom:
                secretKeyRef:
                  name: caravan-key
                  key: key
          ports:
            - name: worker
              containerPort: 9990
          # A worker takes its threads and its budget from these.
          resources:
            limits:
              cpu: "4"
              memory: 8Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: cache
              mountPath: /cache
  volumeClaimTemplates:
    - metadata:
        name: cache
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi

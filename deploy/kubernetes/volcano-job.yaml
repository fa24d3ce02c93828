# One answer from three MPI ranks. It needs Volcano, and a claim `models` that holds model.gguf.
#
#   kubectl apply -f deploy/kubernetes/volcano-job.yaml
#   kubectl logs -f caravan-launcher-0
#
# Its pods were checked against Kubernetes' schemas, but it has not run on a cluster.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: caravan
spec:
  schedulerName: volcano
  minAvailable: 4
  # These give root's SSH keys to every pod, and the ranks' host names to the launcher.
  plugins:
    ssh: []
    svc: []
  policies:
    - event: PodFailed
      action: TerminateJob
  tasks:
    - name: launcher
      replicas: 1
      policies:
        - event: TaskCompleted
          action: CompleteJob
      template:
        spec:
          restartPolicy: Never
          securityContext:
            runAsUser: 0
          containers:
            - name: launcher
              image: caravan:latest
              imagePullPolicy: IfNotPresent
              command: [sh, -ec]
              args:
                - |
                  for host in $(cat /etc/volcano/rank.host); do
                    timeout 300 sh -c "until ssh $host true; do sleep 2; done"
                  done
                  exec mpirun.openmpi --allow-run-as-root --bind-to none --map-by ppr:1:node \
                    --mca orte_keep_fqdn_hostnames 1 --hostfile /etc/volcano/rank.host \
                    caravan run -m /models/model.gguf -p "Once upon a time" -n 128
    - name: rank
      replicas: 3
      template:
        spec:
          restartPolicy: Never
          securityContext:
            runAsUser: 0
          containers:
            - name: rank
              image: caravan:latest
              imagePullPolicy: IfNotPresent
              command: [sh, -ec]
              args: ["mkdir -p /run/sshd; ssh-keygen -A; exec /usr/sbin/sshd -D"]
              resources:
                limits:
                  cpu: "4"
                  memory: 8Gi
              volumeMounts:
                - name: models
                  mountPath: /models
                  readOnly: true
          volumes:
            - name: models
              persistentVolumeClaim:
                claimName: models

# One benchmark from many pods. Each pod is a shard, and the load in the scenario is their total.
#   kubectl create configmap benchlua-scenario --from-file=scenario.lua
#   kubectl create -f kubernetes.yaml
# Set the image (built from the Containerfile), the server's URL, and the three counts of shards.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: benchlua-
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4 # all at once: the shards wait for each other
  # No retry, since a shard cannot join a run that has begun. The others go on, and the result names it.
  backoffLimitPerIndex: 0
  activeDeadlineSeconds: 3600
  template:
    metadata:
      labels:
        app.kubernetes.io/name: benchlua
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: benchlua
          image: registry.example/benchlua:1.1.0
          args:
            - run
            - /scenario/scenario.lua
            - --url=http://llm-server:8000
            - --out=/results/$(JOB_NAME)
          env:
            - name: BENCHLUA_SHARDS # the Job's completions, which Kubernetes does not tell a pod
              value: "4"
            - name: JOB_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['batch.kubernetes.io/job-name']
            - name: OPENAI_API_KEY
              valueFrom:
                secretKeyRef:
                  name: benchlua-api-key
                  key: key
                  optional: true
          # No CPU limit: a throttled pod stands still for tens of milliseconds, and its run is INVALID.
          resources:
            requests:
              cpu: "2"
              memory: 1Gi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: scenario
              mountPath: /scenario
              readOnly: true
            - name: results
              mountPath: /results
      volumes:
        - name: scenario
          configMap:
            name: benchlua-scenario
        - name: results
          persistentVolumeClaim:
            claimName: benchlua-results # make it once, with the access mode ReadWriteMany

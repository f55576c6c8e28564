# One run of examples/recurring.py on two nodes, with Kubeflow Trainer 2. Create it again for each
# retraining: kubectl create -f train-job.yaml
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  generateName: spirals-
spec:
  runtimeRef:
    name: torch-distributed
  trainer:
    image: training:latest # Yours, with PyTorch, joulemark and the script.
    command: [torchrun, examples/recurring.py, --runs, "1", --store, "http://joulemark-server:9878"]
    numNodes: 2
    resourcesPerNode:
      limits:
        nvidia.com/gpu: "1"
    env:
      - name: JOULEMARK_TOKEN
        valueFrom: {secretKeyRef: {name: joulemark, key: token}}

apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pinnpoint
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: pinnpoint

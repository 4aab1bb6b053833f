apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: pinnpoint
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: pinnpoint}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    # Small requests keep one core busy at most, and one core is what a pod requests.
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
